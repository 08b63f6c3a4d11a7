"""Runs a delivered model as a student would, compares it with the CPU, and prints the result as JSON."""

import json
import os
import shutil
import sys
import traceback
from typing import Any, Dict, List, Tuple

import numpy

from .....module_utils.operations.benchmark.types import ModelVariant
from ...benchmark.on_board.engine import DeviceUnavailableError, Feed
from ...benchmark.on_board.measure import compare_output, create_feed, time_runs
from .engines import ENGINE_DIRECTORY, CachedOnnxruntimeEngine, create_model_engine
from .loader import read_description

RUN_COUNT, MAX_SECONDS = 20, 5


class CheckError(Exception):
    """A failure that another engine would not cure. Its arguments are the cause and the remedy."""


def compute_reference(model: ModelVariant, feed: Feed) -> List[Any]:
    """Without optimizations, so that a board that has only a CPU compares two computations too."""
    try:
        engine = CachedOnnxruntimeEngine(model, "cpu", "")
        engine.options.graph_optimization_level = engine.library.GraphOptimizationLevel.ORT_DISABLE_ALL
        engine.load_model(feed)
        return engine.run_inference(feed)
    except Exception as error:
        cause = f"onnxruntime cannot run it on the CPU: {str(error).strip()[-600:]}"
        raise CheckError(cause, "Check its shapes, or export it for this version of onnxruntime.") from None


def measure_difference(model: ModelVariant, outputs: List[Any], references: List[Any]) -> float:
    """Return the largest difference, relative to its output's magnitude, or raise if it exceeds the tolerance."""
    tensors = [
        (name, output, reference)
        for name, output, reference in zip(model["outputs"], outputs, references)
        if isinstance(reference, numpy.ndarray) and reference.dtype.kind in "biuf"
    ]
    # Rounding can change an index by any amount, so indices count only where there is nothing else.
    floats = [tensor for tensor in tensors if tensor[2].dtype.kind == "f"]
    remedy = "Set its precision to fp32" if model["device"] == "tensorrt_fp16" else "Set its device to cpu"
    largest = 0.0
    for name, output, reference in floats or tensors:
        if reference.size and not numpy.isfinite(reference).any():
            raise CheckError(f"Its output {name} is not finite, even on the CPU.", "Check its weights.")
        comparison: Dict[str, Any] = compare_output(output, reference)
        if "fault" in comparison:
            raise CheckError(
                f"Its output {name} differs from the CPU's: {comparison['fault']}.", remedy + "."
            )
        difference = comparison["difference"] / (comparison["largest_value"] or 1)
        if difference > model["tolerance"]:
            raise CheckError(
                f"Its output {name} differs from the CPU's by {difference:.2g} of its largest value, and the "
                f"tolerance is {model['tolerance']:g}.",
                f"{remedy}, or raise its tolerance.",
            )
        largest = max(largest, difference)
    return largest


def list_signatures(directory: str) -> Dict[str, Tuple[int, float]]:
    return {entry.name: (entry.stat().st_size, entry.stat().st_mtime) for entry in os.scandir(directory)}


def check_model(directory: str) -> Dict[str, object]:
    model = read_description(directory)
    feed = create_feed(model["inputs"], None)
    references, cache = compute_reference(model, feed), None
    if model["runtime"] == "onnxruntime" and model["device"].startswith("tensorrt"):
        # onnxruntime silently builds an engine that it does not find. In a writable copy, that shows.
        cache = shutil.copytree(os.path.join(directory, ENGINE_DIRECTORY), os.path.abspath(ENGINE_DIRECTORY))
    signatures = cache and list_signatures(cache)
    engine = create_model_engine(model, cache)
    try:
        device = engine.warm_up(feed)[0]
    except DeviceUnavailableError as error:
        raise CheckError(str(error), "Set its device to cpu, or export it with other operators.") from None
    if cache and list_signatures(cache) != signatures:
        raise RuntimeError("onnxruntime built another engine instead of loading the prebuilt one.")
    difference = measure_difference(model, engine.run_inference(feed), references)
    latency_ms = float(numpy.median(time_runs(engine, feed, RUN_COUNT, MAX_SECONDS)))
    return {"device": device.partition("_")[0], "latency_ms": latency_ms, "difference": difference}


def main(directory: str) -> None:
    try:
        result = check_model(directory)
    except CheckError as error:
        result = {"cause": error.args[0], "remedy": error.args[1], "is_engine_suspect": False}
    except Exception:
        # The caller diagnoses the output.
        traceback.print_exc()
        sys.exit(1)
    # A library may have left a line unfinished.
    print("\n" + json.dumps({"device": None, **result}), flush=True)
    # GPU libraries can crash during shutdown, which does not affect the result.
    os._exit(0)
