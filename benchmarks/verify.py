"""`wheel_verify`, as a complete `ansible` command, against `auditwheel show` on Paddle's aarch64 wheel."""

import json
import zipfile
from pathlib import Path

from benchmarks.timing import ROUND_COUNT, InvalidRunError, Samples, Timing, time_command
from plugins.module_utils.core.types import JsonObject
from tools.pypi import download_wheel, ensure_venv

AUDITWHEEL = "auditwheel==6.8.2"
# Ubuntu 22.04 on an arm64 board without a GPU. Every key is set, so no check is skipped.
BOARD = {
    "arch": "aarch64",
    "python": "3.10",
    "glibc": "2.35",
    "glibcxx": "3.4.30",
    "cxxabi": "1.3.13",
    **dict.fromkeys(("gpu_arch", "cuda", "cudnn", "tensorrt"), "none"),
    "libraries": "libstdc++.so.6 libgcc_s.so.1 libz.so.1 libgomp.so.1",
}


def measure_sides() -> Samples:
    wheel = download_wheel("paddlepaddle==3.2.2", "3.10", "manylinux2014_aarch64")
    auditwheel = ensure_venv("auditwheel", AUDITWHEEL) / "bin/auditwheel"
    seconds: Samples = {"collection": [], "auditwheel": []}
    for _ in range(ROUND_COUNT):
        seconds["collection"].append(time_wheel_verify(wheel, BOARD).seconds)
        timing = time_command([auditwheel, "show", wheel])
        if "GLIBC_2.17" not in timing.output:
            raise InvalidRunError(f"auditwheel did not report the wheel's symbols:\n{timing.output}")
        seconds["auditwheel"].append(timing.seconds)
    return seconds


def time_module(module: str, **arguments: object) -> tuple[Timing, JsonObject]:
    """Run the collection's `module` on this machine. Return the timing and the task result."""
    options = ["-m", f"edgelab.boards.{module}", "-a", json.dumps(arguments, default=str)]
    timing = time_command(["ansible", "localhost", *options])
    return timing, json.JSONDecoder().raw_decode(timing.output.partition(" => ")[2])[0]


def time_wheel_verify(wheel: Path, board: dict[str, str]) -> Timing:
    """Time an uncached verification: the module caches a result only until its command exits."""
    timing, result = time_module("wheel_verify", path=wheel, target=board)
    with zipfile.ZipFile(wheel) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if result["problems"] or result["unchecked"] or result["unpacked_size"] != size:
        raise InvalidRunError(f"wheel_verify did not pass all of {wheel.name}:\n{timing.output}")
    return timing
