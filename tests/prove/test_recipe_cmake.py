"""Where upstream's cmake files are unusual, the recipes' steps are tested with the real cmake that they pin."""

import os
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from tests.unit.benchmark.local_board import ensure_venv_python
from tests.unit.paddle.boards import create_rk3399_facts
from tests.unit.recipes.boards import JETPACK, create_plan, get_configure_arguments, run_step, write_file
from tools.conda import ensure_conda_prefix
from tools.pypi import download_wheel

# onnxruntime 1.0 appends to the flags without a space, and hard-codes its GPU targets.
EARLY_ONNXRUNTIME = """
cmake_minimum_required(VERSION 3.13)
project(early CXX)
string(APPEND CMAKE_CUDA_FLAGS "-cudart shared")
enable_language(CUDA)
set(CMAKE_CUDA_FLAGS "${CMAKE_CUDA_FLAGS} -gencode=arch=compute_50,code=sm_50")
add_library(kernels STATIC kernel.cu)
"""


@pytest.fixture(scope="module")
def cmake(tmp_path_factory):
    directory = tmp_path_factory.mktemp("cmake")
    with zipfile.ZipFile(download_wheel("cmake==3.18.4.post1", "3.6", "manylinux1_x86_64")) as wheel:
        wheel.extractall(directory)
    (program,) = directory.glob("**/data/bin/cmake")
    program.chmod(0o755)
    return program


def test_onnxruntime_1_0_targets_only_nano_gpu(cmake, tmp_path):
    packages = [
        "cuda-version=12.6",
        "cuda-nvcc-impl",
        "cuda-cudart-static",
        "cuda-cudart-dev",
        "cuda-cuobjdump",
    ]
    cuda = ensure_conda_prefix("cuda-12.6", packages) / "bin"
    build = create_plan("onnxruntime", JETPACK["4.3"]).build
    project = write_file(tmp_path / "onnxruntime/cmake/CMakeLists.txt", EARLY_ONNXRUNTIME).parent
    write_file(project / "kernel.cu", "__global__ void kernel(float *x) { *x += 1; }\n")
    run_step(build, "drop the fixed GPU targets", tmp_path)
    defines = [f"-D{token}" for token in get_configure_arguments(build, tmp_path) if "=" in token]
    environment = {**os.environ, "CUDACXX": str(cuda / "nvcc")}
    subprocess.run([cmake, *defines, project], cwd=tmp_path, env=environment, check=True)
    subprocess.run(["make"], cwd=tmp_path, check=True)
    listing = subprocess.check_output([cuda / "cuobjdump", tmp_path / "libkernels.a"], text=True)
    assert set(re.findall(r"arch = (\w+)", listing)) == {"sm_53"}


def test_lite_uses_venv_python_and_finds_dependencies(cmake, tmp_path):
    python = ensure_venv_python("3.6", ["wheel"])
    system = python.resolve().parent
    assert (system / "python3.6").exists() and not python.with_name("python3.6").exists()
    write_file(
        shutil.copytree(Path(__file__).with_name("paddle") / "lite", tmp_path / "lite") / "paddlelite/lite.so"
    )
    build = create_plan("paddle_lite", create_rk3399_facts("18.04")).build
    environment = {
        "PATH": f"{python.parent}:{cmake.parent}:{system}:/usr/bin:/bin",
        "PYTHON": python,
        "DESTDIR": tmp_path / "staging",
        "PREFIX": "/opt/lite",
        "OUT": tmp_path,
    }
    for step in build.steps:
        run_step(build, step.name, tmp_path, **environment)
    (cache,) = tmp_path.glob("lite/build.*/CMakeCache.txt")
    assert re.search(r"^PYTHON_EXECUTABLE:\w+=(.*)", cache.read_text(), re.MULTILINE)[1] == str(python)
    assert (tmp_path / "paddlelite-2.12-cp36-cp36m-linux_x86_64.whl").exists()
    assert (tmp_path / "staging/opt/lite/lib/libpaddle_light_api_shared.so").exists()
