"""How `wheel_verify` and `tensorrt_header_patch` scale with their input."""

import base64
import hashlib
import itertools
import random
import subprocess
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from benchmarks.timing import Cases, InvalidRunError, Timing
from benchmarks.verify import BOARD, time_module, time_wheel_verify

MB = 10**6
TAG = "py3-none-linux_x86_64"
# As in PyTorch's wheel, a few libraries make up nearly all of the size.
LIBRARY_MB = 250
CLASSES_PER_HEADER = 50

type Member = tuple[str, Iterable[bytes]]


def measure_cases() -> Cases:
    cases = {
        "wheel_verify, 10 files": lambda directory: _time_verification(make_many_files_wheel(directory, 10)),
        "wheel_verify, 50,000 files": lambda directory: _time_verification(
            make_many_files_wheel(directory, 50_000)
        ),
        "wheel_verify, 100 MB": lambda directory: _time_verification(make_large_wheel(directory, 100)),
        "wheel_verify, 1 GB": lambda directory: _time_verification(make_large_wheel(directory, 1000)),
        "tensorrt_header_patch, 200 classes": lambda directory: _time_header_patch(directory, 4),
        "tensorrt_header_patch, 5,000 classes": lambda directory: _time_header_patch(directory, 100),
    }
    for name, time_case in cases.items():
        with tempfile.TemporaryDirectory(prefix="edgelab-scale-") as directory:
            yield name, time_case(Path(directory))


def make_large_wheel(directory: Path, megabytes: int) -> Path:
    """Write a wheel of `megabytes` for any Python on x86-64. It unpacks to twice that size."""
    with tempfile.NamedTemporaryFile() as library:
        subprocess.run(["gcc", "-shared", "-nostdlib", "-xc", "/dev/null", "-o", library.name], check=True)
        elf_content = Path(library.name).read_bytes()
    sizes = [min(LIBRARY_MB, megabytes - offset) for offset in range(0, megabytes, LIBRARY_MB)]
    libraries = [
        (f"large/lib{index}.so", itertools.chain([elf_content], _generate_padding(size)))
        for index, size in enumerate(sizes)
    ]
    return write_wheel(directory, "large", libraries)


def make_many_files_wheel(directory: Path, file_count: int) -> Path:
    modules = (
        (f"many_files/part{index // 100}/module{index}.py", [b"number = %d\n" % index * 100])
        for index in range(file_count)
    )
    return write_wheel(directory, "many_files", modules)


def _generate_padding(megabytes: int) -> Iterator[bytes]:
    """Return blocks that each deflate to about a megabyte, and are far longer than deflate's window."""
    random_bytes = random.Random(0).randbytes(MB)
    pieces = (random_bytes[offset : offset + 500] for offset in range(0, MB, 500))
    return itertools.repeat(b"".join(piece * 2 for piece in pieces), megabytes)


def write_wheel(
    directory: Path, name: str, members: Iterable[Member], dependencies: Iterable[str] = ()
) -> Path:
    path, dist_info = directory / f"{name}-1.0-{TAG}.whl", f"{name}-1.0.dist-info"
    requirements = "".join(f"Requires-Dist: {dependency}\n" for dependency in dependencies)
    metadata_members = {
        f"{name}/__init__.py": [b""],
        f"{dist_info}/METADATA": [
            f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{requirements}".encode()
        ],
        f"{dist_info}/WHEEL": [f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {TAG}\n".encode()],
    }
    record = []
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as wheel:
        for member, chunks in itertools.chain(members, metadata_members.items()):
            checksum, size = hashlib.sha256(), 0
            with wheel.open(member, "w") as stream:
                for chunk in chunks:
                    checksum.update(chunk)
                    size += stream.write(chunk)
            digest = base64.urlsafe_b64encode(checksum.digest()).decode().rstrip("=")
            record.append(f"{member},sha256={digest},{size}\n")
        wheel.writestr(f"{dist_info}/RECORD", "".join(record) + f"{dist_info}/RECORD,,\n")
    return path


def _time_verification(wheel: Path) -> Timing:
    return time_wheel_verify(wheel, {**BOARD, "arch": "x86_64"})


def _time_header_patch(directory: Path, header_count: int) -> Timing:
    """Time headers in which every class needs the patch and has 20 lines of comment, as NVIDIA's do."""
    source = directory / "include"
    source.mkdir()
    comment = "//! What the interface is for, and who owns its objects.\n" * 20
    for header in range(header_count):
        classes = (
            f"{comment}class I{header}x{index}\n{{\npublic:\n    virtual int make() = 0;\n}};\n"
            for index in range(CLASSES_PER_HEADER)
        )
        (source / f"NvInfer{header}.h").write_text("".join(classes))
    timing, result = time_module("tensorrt_header_patch", src=source, dest=directory / "patched")
    if len(result["patched"]) != header_count * CLASSES_PER_HEADER or result["silenced"]:
        raise InvalidRunError(f"tensorrt_header_patch did not patch every class:\n{timing.output[-2000:]}")
    return timing
