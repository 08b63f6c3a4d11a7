"""Fakes of NVIDIA's tarballs: the fake TensorRT, with the directory layout and the file name of a release."""

import subprocess
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path

from rig.fakes import tensorrt
from rig.fakes.wheels import make_wheel

TARGET = "targets/x86_64-linux-gnu"
# Real bindings are one library that links TensorRT's.
LOAD_BINDINGS = '\n\nctypes.CDLL(__path__[0] + "/tensorrt.so")\n'


def build_shared_library(
    path: Path, source: str = "", dependencies: Sequence[Path] = (), soname: str = ""
) -> Path:
    """Compile `source` to `path` without libc, so that it loads on any board."""
    path.parent.mkdir(parents=True, exist_ok=True)
    options = ["-shared", "-fPIC", "-nostdlib", f"-Wl,--no-as-needed,-soname,{soname or path.name}"]
    command = ["g++", *options, "-o", str(path), *map(str, dependencies), "-xc++", "-"]
    subprocess.run(command, input=source, text=True, check=True)
    return path


def get_cuda_soname(version: str, cuda: str) -> str | None:
    """Return the soname of the CUDA library that TensorRT `version` links. TensorRT 10 links none."""
    major = int(version.split(".")[0])
    if major >= 10:
        return None
    return f"libcublas.so.{cuda.split('.')[0]}" if major >= 8 else f"libcudart.so.{cuda}"


def write_release(root: Path, version: str, cuda: str, pythons: Sequence[str]) -> None:
    numbers = tuple(map(int, version.split(".")))
    lib = root / TARGET / "lib"
    tensorrt.write_files(root / "include", tensorrt.render_headers(numbers))
    tensorrt.build_libraries(lib, root / "include", numbers, "g++")
    tensorrt.write_files(root, {f"{TARGET}/bin/trtexec": "", "samples/README.md": "A fake.\n"})
    (lib / "libprotobuf.a").write_bytes(b"!<arch>\n")
    for name in ("lib", "bin"):
        (root / name).symlink_to(f"{TARGET}/{name}")
    (root / TARGET / "samples").symlink_to("../../samples")
    with tempfile.TemporaryDirectory() as temporary_directory:
        if cuda_soname := get_cuda_soname(version, cuda):
            build_shared_library(
                (lib / "libnvinfer_plugin.so").resolve(),
                tensorrt.get_library_sources(numbers)["nvinfer_plugin"],
                [build_shared_library(Path(temporary_directory, cuda_soname))],
                f"libnvinfer_plugin.so.{numbers[0]}",
            )
        linked = [lib / "libnvinfer.so", lib / "libnvonnxparser.so"]
        binary = build_shared_library(
            Path(temporary_directory, "tensorrt.so"), dependencies=linked
        ).read_bytes()
    version_text = ".".join(map(str, numbers[: 3 if numbers >= (8, 6) else 4]))
    bindings = tensorrt.BINDINGS % {"version": version_text, "major": numbers[0]} + LOAD_BINDINGS
    files = {"tensorrt/__init__.py": bindings.encode(), "tensorrt/tensorrt.so": binary}
    for python in pythons:
        for name in ("tensorrt", *(["tensorrt_lean"] if numbers >= (8, 6) else [])):
            make_wheel(
                root / "python",
                name,
                version_text,
                [],
                files,
                f"cp{python.replace('.', '')}-none-linux_x86_64",
            )
    extras = {"uff": numbers < (10,), "graphsurgeon": numbers < (10,), "onnx_graphsurgeon": numbers[0] == 8}
    for name in filter(extras.get, extras):
        make_wheel(root / name, name, "0.4.1", tag="py2.py3-none-any")


def make_tarball(
    output_directory: Path, version: str, cuda: str, pythons: Sequence[str] = ("3.6", "3.9")
) -> Path:
    """Write the tarball, and its unpacked tree, to `output_directory`. `version` has four components."""
    root = output_directory / f"TensorRT-{version}"
    write_release(root, version, cuda, pythons)
    return pack_directory(root, output_directory / f"{root.name}.Linux.x86_64-gnu.cuda-{cuda}.tar.gz")


def pack_directory(root: Path, path: Path) -> Path:
    with tarfile.open(path, "w:gz") as archive:
        archive.add(root, root.name)
    return path
