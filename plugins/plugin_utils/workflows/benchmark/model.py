"""A model to be measured, in each format that an engine can load."""

import mmap
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ReadOnly, TypedDict

from ....module_utils.core.errors import ProvisioningError
from ....module_utils.operations.benchmark.types import ModelVariant
from ...core.protobuf import MalformedMessageError

LFS_POINTER = b"version https://git-lfs"


class DeclaredInput(TypedDict):
    name: str
    dtype: str | None
    # None if the rank is dynamic. -1 is a dynamic dimension.
    shape: ReadOnly[list[int] | None]


@dataclass
class Model:
    name: str
    inputs: Sequence[DeclaredInput]
    # By format: onnx, paddle, paddle_json, nb or tvm.
    variants: dict[str, ModelVariant]
    # Maps a name on the board to a path on the controller.
    files: dict[str, str] = field(default_factory=dict)
    # Of a YOLO head.
    class_count: int | None = None


def map_file(path: Path) -> memoryview:
    """Memory-map `path`, since a model can be larger than the controller's free memory."""
    if not path.stat().st_size:
        raise MalformedMessageError("it is empty")
    with path.open("rb") as stream:
        content = memoryview(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ))
    if content[: len(LFS_POINTER)] == LFS_POINTER:
        raise ProvisioningError(f"{path} is only a Git LFS pointer.", "Fetch the file with `git lfs pull`.")
    return content


def create_input_spec(path: Path, name: str, dtype: str | None, shape: list[int]) -> DeclaredInput:
    if dtype is None:
        cause = f"The input {name} of {path} is not a numeric tensor."
        raise ProvisioningError(cause, "Export the part of the model after it.")
    return {"name": name, "dtype": dtype, "shape": [size if size > 0 else -1 for size in shape]}
