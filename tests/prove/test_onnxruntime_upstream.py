"""The recipe's assumptions, tested against upstream's real build script and wheels, and on real cmake and nvcc."""

import json
import os
import subprocess
import sys
import tarfile
import zipfile

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.system.diagnosis.diagnose import diagnose_text
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.catalog import RECIPES
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.onnxruntime.versions import (
    MAX_KNOWN_MINOR,
    PINS,
    format_max_opset,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.prebuilt import list_official_wheels
from packaging.version import Version

from tests.unit.recipes.boards import (
    JETPACK,
    create_plan,
    get_configure_arguments,
    get_step,
    run_step,
    write_file,
)
from tools.conda import ensure_conda_prefix
from tools.debian import ensure_debian_source
from tools.pypi import download_wheel

SMOKE_TEST_PATH = RECIPES["onnxruntime"].smoke_test_path
PARSE = "import build, json; print(json.dumps(vars(build.parse_arguments()), default=str))"
# As onnxruntime's kernels begin.
KERNEL = """
#include <cub/device/device_transform.cuh>
namespace onnxruntime { namespace cuda {} }
using namespace onnxruntime;
"""
# Sets decreasing opsets on the smoke test's network until onnxruntime loads it.
FIND_OPSET = """
import numpy, onnxruntime
from smoke_test import encode_field, encode_network
def encode_opset(opset):
    return encode_field(8, encode_field(2, opset))
model = encode_network(numpy.ones((4, 3, 3, 3), "<f4"), numpy.ones(4, "<f4"))[: -len(encode_opset(9))]
for opset in range(40, 0, -1):
    try:
        onnxruntime.InferenceSession(model + encode_opset(opset), providers=["CPUExecutionProvider"])
    except Exception:
        continue
    print("opset", opset)
    break
"""


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    directory = tmp_path_factory.mktemp("upstream")
    with tarfile.open(ensure_debian_source("onnxruntime", "trixie")) as archive:
        members = (
            member
            for member in archive
            if member.name.startswith(("onnxruntime/tools/", "onnxruntime/cmake/"))
        )
        archive.extractall(directory, members, filter="data")
    return directory / "onnxruntime"


def run_parser(upstream, arguments):
    command = [sys.executable, "-c", PARSE, "--build_dir", "build", *arguments]
    return subprocess.run(command, cwd=upstream / "tools/ci_build", capture_output=True, text=True)


@pytest.mark.parametrize("device", ["tensorrt", "cuda"])
def test_gpu_flags_pass_upstream_parser(upstream, device, tmp_path):
    variables = {"ort_build_version": "1.21.0", "ort_build_device": device, "ort_build_debug_nodes": True}
    arguments = get_configure_arguments(
        create_plan("onnxruntime", JETPACK["6.2"], **variables).build, tmp_path
    )
    parsed = json.loads(run_parser(upstream, arguments).stdout)
    assert (parsed["use_cuda"], parsed["use_tensorrt"]) == (True, device == "tensorrt")
    assert parsed["cuda_home"] == "/usr/local/cuda"
    (defines,) = parsed["cmake_extra_defines"]
    assert "CMAKE_CUDA_ARCHITECTURES=87" in defines
    # cmake only warns of a variable that nothing reads.
    cmake = "".join(path.read_text() for path in (upstream / "cmake").glob("*.*") if path.is_file())
    assert all(define.partition("=")[0] in cmake for define in defines if define.startswith("onnxruntime_"))
    assert "unrecognized arguments" in run_parser(upstream, ["--use_openmp", *arguments]).stderr


def test_upstream_cmake_uses_fetched_eigen_offline(upstream, tmp_path):
    build = create_plan("onnxruntime", JETPACK["6.2"], ort_build_version="1.21.0").build
    (cmake,) = [requirement for requirement in build.python_packages if requirement.startswith("cmake")]
    with zipfile.ZipFile(download_wheel(cmake, "3.10", "manylinux2014_x86_64")) as wheel:
        wheel.extractall(tmp_path)
    (tmp_path / "cmake/data/bin/cmake").chmod(0o755)
    write_file(upstream.with_name("eigen") / "CMakeLists.txt", 'message("The fetched Eigen is used")\n')
    run_step(build, "use the fetched Eigen", upstream.parent)
    # Upstream's reading of deps.txt, and its declaration of Eigen.
    loading = (upstream / "cmake/external/onnxruntime_external_deps.cmake").read_text()
    lists = (
        loading[: loading.index("include(FetchContent)")]
        + "include(FetchContent)\ninclude(external/eigen.cmake)"
    )
    project = write_file(
        tmp_path / "project/CMakeLists.txt", f"cmake_minimum_required(VERSION 3.28)\nproject(p NONE)\n{lists}"
    )
    for name in ("deps.txt", "external"):
        project.with_name(name).symlink_to(upstream / "cmake" / name)
    command = [tmp_path / "cmake/data/bin/cmake", "-S", project.parent, "-B", tmp_path / "build"]
    assert "The fetched Eigen is used" in subprocess.check_output(
        command, stderr=subprocess.STDOUT, text=True
    )


def test_patched_cuda_13_2_headers_compile(tmp_path):
    cuda = ensure_conda_prefix("nvcc-13.2", ["cuda-nvcc=13.2", "gxx_linux-64=13"])
    build = create_plan("onnxruntime", JETPACK["7.2"]).build
    run_step(build, "repair", tmp_path, CUDA_HOME=cuda / "targets/x86_64-linux")
    write_file(tmp_path / "kernel.cu", KERNEL)
    (compiler,) = cuda.glob("bin/*-conda-linux-gnu-g++")
    nvcc = f"{cuda}/bin/nvcc -ccbin {compiler} -std=c++17 -arch=sm_87 -c kernel.cu"
    environment = get_step(build, "compile").script.splitlines()[0]
    unpatched = subprocess.run(nvcc, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert "global qualification of class name is invalid" in unpatched.stderr
    subprocess.run(f"{environment}\n{nvcc}", shell=True, cwd=tmp_path, check=True)


def run_with_wheel(minor, directory, *arguments):
    """Run Python with `arguments`, and with the official wheel of version 1.`minor`."""
    python, numpy = (
        ("3.6", "1.19.4") if minor < 11 else ("3.9", "1.26.4") if minor < 20 else ("3.13", "2.2.6")
    )
    wheels = list_official_wheels("onnxruntime", {"arch": "x86_64", "python": python, "glibc": "2.36"})
    version = next(version for version in wheels if Version(version).release[:2] == (1, minor))
    platform = wheels[version].name.removesuffix(".whl").rpartition("-")[2].partition(".")[0]
    prefix = ensure_conda_prefix("numpy", [f"python={python}", f"numpy={numpy}"])
    with zipfile.ZipFile(download_wheel(f"onnxruntime=={version}", python, platform)) as wheel:
        wheel.extractall(directory)
    environment = {
        **os.environ,
        "PYTHONPATH": f"{directory}:{SMOKE_TEST_PATH.parent}",
        "ORT_DISABLE_TELEMETRY": "1",
    }
    command = [prefix / "bin/python", "-B", *arguments]
    return subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True)


# Earlier releases load a model of any opset.
@pytest.mark.parametrize("minor", range(6, MAX_KNOWN_MINOR + 1))
def test_max_opset_matches_official_wheel(minor, tmp_path):
    process = run_with_wheel(minor, tmp_path, "-c", FIND_OPSET)
    assert process.stdout.splitlines()[-1] == format_max_opset(f"1.{minor}.0")


@pytest.mark.parametrize("minor", sorted({Version(pin).minor for pin in PINS}))
def test_smoke_test_passes_cpu_wheel_only_on_cpu(minor, tmp_path):
    on_cpu = run_with_wheel(minor, tmp_path, SMOKE_TEST_PATH, '{"device": "cpu"}')
    assert on_cpu.returncode == 0, on_cpu.stderr
    on_gpu = run_with_wheel(minor, tmp_path, SMOKE_TEST_PATH, '{"device": "cuda"}')
    assert on_gpu.returncode == 1
    assert diagnose_text(on_gpu.stderr).cause == "cpu_fallback"
