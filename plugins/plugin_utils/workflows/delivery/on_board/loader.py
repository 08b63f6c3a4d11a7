"""What a student imports: load_model(name).run(inputs)."""

import json
import os
from pathlib import Path
from typing import Any, List, Sequence

import numpy

from .....module_utils.operations.benchmark.types import InputSpec, ModelVariant
from ...benchmark.on_board.cpu_engines import PaddleLiteEngine, TvmEngine
from ...benchmark.on_board.engine import Engine, Feed
from .engines import MODEL_FILE, create_model_engine

MODELS_DIRECTORY = "/opt/edgelab/models"
DESCRIPTION_FILE = "model.json"


class Model:
    """`inputs` has the name, dtype and shape of each input. In a shape, -1 is any size."""

    def __init__(self, engine: Engine, inputs: List[InputSpec]) -> None:
        self.inputs, self.device = inputs, engine.device
        self._engine = engine
        engine.load_model(
            {spec["name"]: numpy.zeros(list(map(abs, spec["shape"])), spec["dtype"]) for spec in inputs}
        )

    def run(self, *arrays: Any, **named_arrays: Any) -> List[Any]:
        """Return the outputs as numpy arrays, for the inputs in order or by name."""
        # An engine may write the next run's outputs into the same arrays.
        return [
            output.copy() if isinstance(output, numpy.ndarray) else output
            for output in self._engine.run_inference(self._create_feed(arrays, named_arrays))
        ]

    def _create_feed(self, arrays: Any, named_arrays: Feed) -> Feed:
        names = [spec["name"] for spec in self.inputs]
        provided = {**dict(zip(names, arrays)), **named_arrays}
        if len(arrays) + len(named_arrays) != len(names) or set(provided) != set(names):
            raise TypeError(f"This model takes one argument for each of its inputs: {', '.join(names)}.")
        feed = {}
        # Another shape would overrun TensorRT's buffers, silently build another engine, or abort Paddle Lite.
        is_resizable = self._engine.model.get("runtime") == "onnxruntime" and "tensorrt" not in self.device
        for spec in self.inputs:
            array = feed[spec["name"]] = numpy.asarray(provided[spec["name"]], spec["dtype"], order="C")
            if not (is_resizable or _matches_shape(array.shape, spec["shape"])):
                raise ValueError(
                    f"{spec['name']} must have the shape {tuple(spec['shape'])}, not {array.shape}."
                )
        return feed


def _matches_shape(actual: Sequence[int], expected: Sequence[int]) -> bool:
    return len(actual) == len(expected) and all(size in (-1, other) for size, other in zip(expected, actual))


def read_description(directory: str) -> ModelVariant:
    # Resolved once, so that an update cannot mix two versions.
    directory = os.path.realpath(directory)
    with open(os.path.join(directory, DESCRIPTION_FILE), encoding="utf-8") as stream:
        description: ModelVariant = json.load(stream)
    description.setdefault("path", os.path.join(directory, MODEL_FILE))
    return description


def load_model(name: str, models_directory: str = MODELS_DIRECTORY) -> Model:
    """Load the model `name` on the device that it was checked on, with its prebuilt engine."""
    names = sorted(path.parent.name for path in Path(models_directory).glob(f"*/{DESCRIPTION_FILE}"))
    if name not in names:
        raise LookupError(f"This board has no model named {name!r}. It has: {', '.join(names) or 'none'}.")
    model = read_description(os.path.join(models_directory, name))
    if model.get("runtime") == "paddle_lite":
        engine = PaddleLiteEngine(model, "cpu")
        for spec, input_name in zip(model["inputs"], engine.load_input_names()):
            spec["name"] = input_name
        return Model(engine, model["inputs"])
    return Model(
        create_model_engine(model) if "runtime" in model else TvmEngine(model, "cpu"), model["inputs"]
    )
