"""Engines that keep what TensorRT builds. This package runs on a board, on Python 3.6 or later."""

import contextlib
import os
from typing import Any, Iterator, List, Optional

from .....module_utils.operations.benchmark.types import ModelVariant
from ....stacks.tensorrt.on_board.smoke_test import require_created
from ...benchmark.on_board.engine import WORKSPACE_BYTES, Engine, Feed
from ...benchmark.on_board.onnxruntime_engine import TENSORRT, OnnxruntimeEngine
from ...benchmark.on_board.tensorrt_engine import TensorrtEngine

MODEL_FILE, ENGINE_DIRECTORY, PLAN_FILE = "model.onnx", "engine", "model.plan"


class CachedOnnxruntimeEngine(OnnxruntimeEngine):
    """With TensorRT, it loads the engines in `cache_directory`, and builds there those that are missing."""

    def __init__(self, model: ModelVariant, device: str, cache_directory: str) -> None:
        super().__init__({**model, "path": MODEL_FILE}, device)
        self.model_directory, self.cache_directory = os.path.dirname(model["path"]), cache_directory
        self.options = self.library.SessionOptions()

    def load_model(self, feed: Feed) -> None:
        use_fp16 = self.device == "tensorrt_fp16"
        # Older releases name a cached engine after the model's path as given, so that must never differ.
        with _change_directory(self.model_directory):
            if self.version >= (1, 9):
                trt_options = {
                    "trt_fp16_enable": str(use_fp16),
                    "trt_max_workspace_size": str(WORKSPACE_BYTES),
                    "trt_engine_cache_enable": "True",
                    "trt_engine_cache_path": self.cache_directory,
                }
                provider_options = [trt_options if name == TENSORRT else {} for name in self.providers]
                self.session = self.library.InferenceSession(
                    MODEL_FILE, self.options, providers=self.providers, provider_options=provider_options
                )
            else:
                if TENSORRT in self.providers:
                    os.environ["ORT_TENSORRT_ENGINE_CACHE_ENABLE"] = "1"
                    # The variable was renamed.
                    os.environ["ORT_TENSORRT_ENGINE_CACHE_PATH"] = self.cache_directory
                    os.environ["ORT_TENSORRT_CACHE_PATH"] = self.cache_directory
                self.session = self._create_legacy_session(self.options, use_fp16)
        if self.providers[0] not in self.session.get_providers():
            raise RuntimeError(
                f"onnxruntime could not start its {self.providers[0]}. Check that this user is in the group video."
            )
        if hasattr(self.session, "disable_fallback"):
            self.session.disable_fallback()

    def warm_up(self, feed: Feed) -> List[str]:
        self.options.enable_profiling = True
        self.options.profile_file_prefix = os.path.abspath("profile")
        return super().warm_up(feed)


class PrebuiltTensorrtEngine(TensorrtEngine):
    """Loads a serialized engine."""

    def __init__(self, model: ModelVariant, device: str, cache_directory: str) -> None:
        super().__init__(model, device)
        self.plan_path = os.path.join(cache_directory, PLAN_FILE)

    def _create_builder(self) -> None:
        """A builder takes seconds and hundreds of megabytes."""

    def _parse_network(self) -> Any:
        # The parser would register the plugins, which some operators require.
        self.trt.init_libnvinfer_plugins(self.logger, "")

    def _build_engine(self, network: Any, feed: Feed) -> Any:
        if self.major < 7:
            self.batch_size = len(next(iter(feed.values())))
        with open(self.plan_path, "rb") as plan:
            engine = self.runtime.deserialize_cuda_engine(plan.read())
        return require_created(engine, f"an engine from {self.plan_path}")


def create_model_engine(model: ModelVariant, cache_directory: Optional[str] = None) -> Engine:
    """Return the engine that the delivered `model` names, not yet loaded."""
    engine_class = PrebuiltTensorrtEngine if model["runtime"] == "tensorrt" else CachedOnnxruntimeEngine
    default_directory = os.path.join(os.path.dirname(model["path"]), ENGINE_DIRECTORY)
    return engine_class(model, model["device"], cache_directory or default_directory)


@contextlib.contextmanager
def _change_directory(directory: str) -> Iterator[None]:
    # A descriptor, since an update of the course files may have deleted the working directory.
    previous = os.open(".", os.O_RDONLY)
    try:
        os.chdir(directory)
        yield
    finally:
        os.fchdir(previous)
        os.close(previous)
