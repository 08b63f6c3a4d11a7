"""Packs the fakes in molecule/tensorrt_tools/trees: PyTorch, torch2trt, onnx-tensorrt and its dependencies."""

import shutil
import tempfile
from pathlib import Path

from rig.fakes.tensorrt_tarballs import build_shared_library, pack_directory
from rig.fakes.wheels import make_wheel
from tools.cache import CHECKOUT

TREES = CHECKOUT / "molecule/tensorrt_tools/trees"


def pack_source_tree(output_directory: Path, name: str, **placeholders: object) -> Path:
    """Pack the tree `name`, with each @KEY@ replaced by its value in `placeholders`."""
    tree = shutil.copytree(
        TREES / name, output_directory / name, ignore=shutil.ignore_patterns("__pycache__")
    )
    for path in filter(Path.is_file, tree.rglob("*")):
        for key, value in placeholders.items():
            path.write_text(path.read_text().replace(f"@{key}@", str(value)))
    return pack_directory(tree, output_directory / f"{name}.tar.gz")


def pack_protobuf_source(output_directory: Path, version: str) -> Path:
    major, minor, patch = map(int, version.split("."))
    return pack_source_tree(
        output_directory, "protobuf", VERSION=version, NUMBER=f"{major}{minor:03}{patch:03}"
    )


def pack_parser_sources(output_directory: Path, tensorrt_major: int) -> dict[str, Path]:
    """Pack the parser, without its submodule as GitHub does, and onnx. Return the variables that name them."""
    major = tensorrt_major if tensorrt_major >= 6 else 0
    return {
        "onnx_tensorrt_source": pack_source_tree(output_directory, "onnx-tensorrt", MAJOR=major),
        "onnx_tensorrt_onnx_source": pack_source_tree(output_directory, "onnx"),
    }


def make_torch_wheel(output_directory: Path, version: str, cuda: str | None) -> Path:
    """Write a fake torch wheel. With `cuda`, it bundles the CUDA runtime, as PyPI's wheels do."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        runtime = [build_shared_library(Path(temporary_directory, f"libcudart.so.{cuda}"))] if cuda else []
        libraries = [
            build_shared_library(Path(temporary_directory, "libtorch.so"), dependencies=runtime),
            *runtime,
        ]
        files = {f"torch/lib/{path.name}": path.read_bytes() for path in libraries}
    files["torch/__init__.py"] = (TREES / "torch/__init__.py").read_bytes()
    files["torch/version.py"] = f"number, cuda = {version!r}, {cuda!r}\n".encode()
    return make_wheel(output_directory, "torch", version, files=files, tag="py3-none-linux_x86_64")
