"""Resolves each input's shape from the model, benchmark_shapes and benchmark_inputs."""

import ast
import math
import re
import zipfile
from pathlib import Path

from ....module_utils.core.errors import ProvisioningError
from ....module_utils.operations.benchmark.types import InputSpec
from ...stacks.tvm.models import parse_input_shapes
from .model import DeclaredInput, Model

ALL_INPUTS = ""
MAX_INPUT_VALUES = 2**28
type Shapes = dict[str, list[int]]


def parse_shapes(value: object) -> Shapes:
    """Parse one shape for all inputs, or shapes by name: a dictionary, or `a=1x8,b=1x8`."""
    if isinstance(value, str) and "=" in value:
        prefix, *parts = re.split(r"([^\s,=]+)\s*=", value)
        if not prefix.strip():
            return parse_input_shapes(dict(zip(parts[::2], parts[1::2], strict=True)))
    return parse_input_shapes(value)


def format_shape(shape: list[int]) -> str:
    return "x".join(str(size) if size >= 0 else "?" for size in shape) or "a scalar"


def read_array_shapes(archive: Path) -> Shapes:
    """Return the shapes of the arrays in `archive`, which numpy.savez wrote."""
    shapes = {}
    try:
        with zipfile.ZipFile(archive) as arrays:
            for name in arrays.namelist():
                with arrays.open(name) as array:
                    prefix = array.read(4096).decode("latin-1")
                header = ast.literal_eval(prefix[prefix.index("{'descr'") : prefix.index("}", 12) + 1])
                if not prefix.startswith("\x93NUMPY") or header["descr"][1] not in "biuf":
                    raise ValueError(name)
                shapes[name.removesuffix(".npy")] = list(header["shape"])
    except zipfile.BadZipFile, ValueError, SyntaxError, LookupError, TypeError:
        raise ProvisioningError(
            f"{archive} is not a file of named arrays of numbers.",
            "Write it with numpy.savez(file, input_name=array).",
        ) from None
    return shapes


def resolve_inputs(model: Model, overrides: Shapes) -> list[InputSpec]:
    """Set a dynamic batch size to 1. Other dimensions get no default, since they determine the latency."""
    names = [spec["name"] for spec in model.inputs]
    if unknown := sorted(set(overrides) - {ALL_INPUTS, *names}):
        cause = f"{model.name} has no input named {unknown[0]}."
        raise ProvisioningError(cause, f"Its inputs are: {', '.join(names)}.")
    unresolved = {
        spec["name"]: spec["shape"]
        for spec in model.inputs
        if overrides.keys().isdisjoint((spec["name"], ALL_INPUTS))
        and (spec["shape"] is None or -1 in spec["shape"][1:])
    }
    if unresolved:
        listing = ", ".join(
            f"{name} ({format_shape(shape) if shape else 'undeclared'})" for name, shape in unresolved.items()
        )
        example = ",".join(
            f"{name}={format_shape(list(map(abs, shape or [1, 3])))}" for name, shape in unresolved.items()
        )
        raise ProvisioningError(
            f"{model.name} has inputs with a dynamic shape: {listing}.",
            f"Set the sizes that you need in benchmark_shapes, like {example}.",
        )
    inputs: list[InputSpec] = [
        {**spec, "shape": _resolve_shape(model, spec, overrides)} for spec in model.inputs
    ]
    if sum(math.prod(spec["shape"]) for spec in inputs) > MAX_INPUT_VALUES:
        cause = f"{model.name} has more than {MAX_INPUT_VALUES} input values."
        raise ProvisioningError(cause, "Reduce them.")
    return inputs


def _resolve_shape(model: Model, spec: DeclaredInput, overrides: Shapes) -> list[int]:
    name, declared = spec["name"], spec["shape"]
    requested = overrides.get(name, overrides.get(ALL_INPUTS))
    if requested is None:
        return [abs(size) for size in declared or []]
    if declared is not None and (
        len(requested) != len(declared)
        or any(size not in (-1, actual) for size, actual in zip(declared, requested, strict=True))
    ):
        raise ProvisioningError(
            f"The input {name} of {model.name} takes {format_shape(declared)}, not {format_shape(requested)}.",
            "Correct benchmark_shapes or benchmark_inputs.",
        )
    return requested
