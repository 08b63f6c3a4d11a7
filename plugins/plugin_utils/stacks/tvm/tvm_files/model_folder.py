"""The files of a model's folder on the board, but for its code: a description, a test input and its answer."""

import hashlib
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

import numpy

Json = dict[str, Any]
TYPES = ("float16", "float32", "float64", "bool", *(f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64)))
LARGEST_INPUT = 2**28


def refuse(sentences: str) -> NoReturn:
    """The table of boards shows this line."""
    sys.exit("error: " + " ".join(sentences.split()))


@contextmanager
def refusing(cause: str, remedy: str) -> Iterator[None]:
    """For calls into libraries, which raise every kind of exception on a bad model."""
    try:
        yield
    except Exception as error:
        lines = [line for line in str(error).splitlines() if line.strip()] or [type(error).__name__]
        # These libraries put a stack trace in front of the message.
        said = lines[-1] if lines[0].startswith("Traceback") else lines[0]
        refuse(f"{cause}: {said[:400].rstrip('. ')}. {remedy}")


def given_shapes(listed: Json, names: Sequence[str]) -> dict[str, list[int]]:
    """The admin's shapes by input. A lone shape has the name ""."""
    shapes = dict(listed["inputs"])
    if "" in shapes and len(names) == 1:
        return {names[0]: shapes[""]}
    for name in shapes.keys() - set(names):
        fault = f"has no input {name!r}" if name else "has several inputs"
        refuse(f"{listed['name']} {fault}. Under inputs, give shapes by these names: {', '.join(names)}.")
    return shapes


def sample(model: str, name: str, shape: Sequence[int], dtype: str) -> Any:
    """Values from 0 to 1, which suit pixels, logarithms, masks and indices alike."""
    if dtype not in TYPES:
        refuse(f"The input {name!r} of {model} has the type {dtype}. Export it with plain numbers as inputs.")
    if numpy.prod(shape, dtype=float) > LARGEST_INPUT:
        refuse(f"The input {name!r} of {model} has over {LARGEST_INPUT} values. Check its shape, {shape}.")
    values = numpy.random.RandomState(list(name.encode()) or 0).random_sample(tuple(shape))
    return (values if dtype.startswith("float") else values.round()).astype(dtype)


def write_folder(
    folder: Path, listed: Json, source: Path, inputs: Json, outputs: Json, reference: str
) -> None:
    """`inputs` and `outputs` hold arrays by name, and `reference` is the program that computed the outputs."""
    description = {
        "name": listed["name"],
        "source_sha256": hashlib.sha256(source.read_bytes()).hexdigest(),
        "reference": reference,
    }
    (folder / "reference").mkdir(parents=True, exist_ok=True)
    for kind, arrays in (("input", inputs), ("output", outputs)):
        description[f"{kind}s"] = []
        for index, (name, array) in enumerate(arrays.items()):
            if not isinstance(array, numpy.ndarray) or array.dtype.name not in TYPES:
                refuse(f"The {kind} {name!r} of {listed['name']} is no tensor of numbers. Export it as one.")
            if array.size and not numpy.isfinite(array).any():
                refuse(
                    f"{reference} gives no finite number in {name!r} of {listed['name']}. Check its weights."
                )
            description[f"{kind}s"].append({"name": name, "shape": array.shape, "dtype": array.dtype.name})
            (folder / f"reference/{kind}{index}.bin").write_bytes(array.tobytes())
    (folder / "model.json").write_text(json.dumps(description, indent=2) + "\n")
    lines = [[array.dtype, array.ndim, *array.shape, name] for name, array in inputs.items()]
    (folder / "inputs.txt").write_text("".join(" ".join(map(str, line)) + "\n" for line in lines))
