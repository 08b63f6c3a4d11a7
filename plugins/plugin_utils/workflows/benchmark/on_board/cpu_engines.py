"""Paddle Lite and TVM, which run on the CPU."""

import importlib
import os
import platform
from typing import Any, List

from .....module_utils.operations.benchmark.types import ModelVariant
from .engine import Engine, Feed, UnsupportedModelError


class PaddleLiteEngine(Engine):
    def __init__(self, model: ModelVariant, device: str) -> None:
        super().__init__(model, device)
        self.lite = importlib.import_module("paddlelite.lite")
        self.predictor: Any = None

    def load_input_names(self) -> List[str]:
        if self.predictor is None:
            config = self.lite.MobileConfig()
            with self.translate_load_errors():
                config.set_model_from_file(self._optimize_model())
                if hasattr(config, "set_threads"):
                    config.set_threads(len(os.sched_getaffinity(0)))
                self.predictor = self.lite.create_paddle_predictor(config)
        return self.predictor.get_input_names()

    def load_model(self, feed: Feed) -> None:
        names = self.load_input_names()
        # An unnamed shape applies to the only input.
        self.input_names = [""] if list(feed) == [""] and len(names) == 1 else names
        if set(self.input_names) != set(feed):
            raise UnsupportedModelError(f"It requires a named shape for each input: {', '.join(names)}.")

    def _optimize_model(self) -> str:
        path, weights = self.model["path"], self.model.get("weights")
        if path.endswith(".nb"):
            return path
        source = ("", path, weights) if weights else (os.path.dirname(path), "", "")
        target = "x86" if platform.machine() == "x86_64" else "arm"
        self.lite.Opt().run_optimize(*source, "naive_buffer", target, "optimized")
        return "optimized.nb"

    def run_inference(self, feed: Feed) -> List[Any]:
        for index, name in enumerate(self.input_names):
            self.predictor.get_input(index).from_numpy(feed[name])
        self.predictor.run()
        output_count = len(self.predictor.get_output_names())
        return [self.predictor.get_output(index).numpy() for index in range(output_count)]


class TvmEngine(Engine):
    def __init__(self, model: ModelVariant, device: str) -> None:
        super().__init__(model, device)
        self.tvm = importlib.import_module("edgelab_tvm")

    def load_model(self, feed: Feed) -> None:
        self.compiled = self.tvm.load(self.model["name"])

    def run_inference(self, feed: Feed) -> List[Any]:
        return self.compiled.run(list(feed.values()))
