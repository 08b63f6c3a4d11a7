"""NVIDIA's real CUDA toolkit, from conda-forge, on a simulated x86-64 Jetson."""

import subprocess
from collections.abc import Sequence

from rig.board import Board
from rig.engine import DOCKER
from tools.conda import ensure_conda_prefix

COMPILER_PACKAGES = ("cuda-version=12.6", "cuda-nvcc-impl", "cuda-cudart-static", "cuda-cuobjdump")
# What pycuda compiles against.
DRIVER_HEADERS = ("cuda-driver-dev_linux-64", "cuda-profiler-api", "libcurand-dev")


def install_toolkit(board: Board, extra_packages: Sequence[str] = ()) -> None:
    """Replace the fake toolkit of `board`, apart from the files that state its CUDA version."""
    toolkit = ensure_conda_prefix("cuda-12.6", [*COMPILER_PACKAGES, *extra_packages])
    board.run("cd /usr/local/cuda && rm -rf bin include lib64 targets")
    for directory in ("bin", "nvvm", "targets"):
        subprocess.run(
            [*DOCKER, "cp", toolkit / directory, f"{board.container}:/usr/local/cuda/"], check=True
        )
    board.run(
        "cd /usr/local/cuda && ln -s targets/x86_64-linux/include . && ln -s targets/x86_64-linux/lib lib64"
    )
