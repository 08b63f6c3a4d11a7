"""Runs every compiled model on its test input, and compares the outputs with those computed on the host."""

import json
import math
import struct
import sys
from pathlib import Path
from typing import Dict, Sequence

import edgelab_tvm

_TYPES = "float16 float32 float64 bool int8 int16 int32 int64 uint8 uint16 uint32 uint64"
FORMATS = dict(zip(_TYPES.split(), "efd?bhiqBHIQ"))


def unpack_values(data: bytes, dtype: str) -> Sequence[float]:
    return struct.unpack(f"<{len(data) // struct.calcsize('<' + FORMATS[dtype])}{FORMATS[dtype]}", data)


def compute_distance(actual: float, expected: float) -> float:
    if actual == expected or (math.isnan(actual) and math.isnan(expected)):
        return 0
    return abs(actual - expected) if math.isfinite(actual) and math.isfinite(expected) else math.inf


def check_model(directory: Path, tolerance: float) -> float:
    """Run the model in `directory`, and return the maximum difference from its reference outputs."""
    model, max_difference = edgelab_tvm.Model(directory), 0.0
    inputs = [(directory / f"reference/input{index}.bin").read_bytes() for index in range(len(model.inputs))]
    outputs = model.run_bytes(inputs)
    actual = [(list(output.shape), output.dtype) for output in outputs]
    expected = [(output["shape"], output["dtype"]) for output in model.outputs]
    if actual != expected:
        sys.exit(f"{model.name} returns {actual} on this board, and {expected} on the host.")
    for index, output in enumerate(outputs):
        reference = unpack_values((directory / f"reference/output{index}.bin").read_bytes(), output.dtype)
        values = unpack_values(output.data, output.dtype)
        difference = max(map(compute_distance, values, reference), default=0)
        # Relative, or any output would pass for a thousand small probabilities.
        scale = max((abs(value) for value in reference if math.isfinite(value)), default=0)
        allowed = tolerance * scale if output.dtype.startswith("float") else 0
        if difference > allowed:
            sys.exit(
                f"The output {model.outputs[index]['name']} of {model.name} differs from the host's by "
                f"{difference:.3g}, and its tolerance allows {allowed:.3g}."
            )
        max_difference = max(max_difference, difference)
    return max_difference


def run_smoke_test(tolerances: Dict[str, float]) -> Dict[str, object]:
    """Check the models in `tolerances`, whose keys are directories relative to the prefix."""
    differences = {
        Path(directory).name: check_model(edgelab_tvm.PREFIX / directory, tolerance)
        for directory, tolerance in tolerances.items()
    }
    return {"device": "cpu", "threads": edgelab_tvm.use_threads(), "differences": differences}


if __name__ == "__main__":
    print(json.dumps(run_smoke_test(json.loads(sys.argv[1]))))
