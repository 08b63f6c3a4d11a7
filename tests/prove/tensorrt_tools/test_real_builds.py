"""Real pycuda, protobuf and googletest through the roles, on NVIDIA's CUDA headers.

The parser that links this protobuf is a fake, since no registry has onnx-tensorrt or TensorRT's headers.
"""

import re
import runpy
import subprocess
import zipfile
from pathlib import Path

import pytest
from rig.engine import DOCKER
from rig.fakes import tensorrt_tools as fakes
from rig.lab import Lab

from tests.prove.tensorrt_tools.old_python import INSTALL_FAKE_PYTHON_DEV
from tools.cache import CHECKOUT
from tools.conda import ensure_conda_prefix
from tools.debian import ensure_debian_source
from tools.pypi import download_wheel

PYTHON = "/opt/edgelab/venv/bin/python"
PRIVATE_PREFIX = "/opt/edgelab/venv/opt/onnx_tensorrt/private"
TEST_PROGRAM = """
#include <google/protobuf/wrappers.pb.h>
#include <gtest/gtest.h>
TEST(Protobuf, Parses) {
    google::protobuf::Int32Value number;
    ASSERT_TRUE(number.ParseFromString("\\x08\\x2a"));
    EXPECT_EQ(number.value(), 42);
}
"""


def copy_to_cuda(board, directory, destination):
    subprocess.run(
        [*DOCKER, "cp", f"{directory}/.", f"{board.container}:/usr/local/cuda/{destination}/"], check=True
    )


def install_toolkits(lab, temporary_directory):
    """CUDA 12.6 for the Orin. No registry has the headers of the Nano's 10.2, so it gets those of 11.8."""
    specs = [
        "cuda-version=12.6",
        "cuda-cudart-dev_linux-64",
        "cuda-driver-dev_linux-64",
        "cuda-crt-dev_linux-64",
        "cuda-profiler-api",
        "libcurand-dev",
    ]
    toolkit = ensure_conda_prefix("cuda-headers", specs) / "targets/x86_64-linux"
    for board in lab.boards.values():
        copy_to_cuda(board, toolkit, "targets/x86_64-linux")
        # NVIDIA's stub of the driver loads, and returns an error from every call.
        board.run("cp /usr/local/cuda/lib64/stubs/libcuda.so /usr/lib/libcuda.so.1 && ldconfig")
    for requirement in ("nvidia-cuda-runtime-cu11==11.8.89", "nvidia-cuda-nvcc-cu11==11.8.89"):
        with zipfile.ZipFile(download_wheel(requirement, "3.6", "manylinux1_x86_64")) as wheel:
            wheel.extractall(temporary_directory, [name for name in wheel.namelist() if "/include/" in name])
    for headers in temporary_directory.glob("nvidia/*/include"):
        copy_to_cuda(lab["nano"], headers, "targets/x86_64-linux/include")


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with Lab(Path(__file__).with_name("hosts.yml")) as lab:
        install_toolkits(lab, tmp_path_factory.mktemp("cuda"))
        lab["nano"].run(INSTALL_FAKE_PYTHON_DEV)
        yield lab


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    return {
        **fakes.pack_parser_sources(tmp_path_factory.mktemp("parser"), 10),
        "onnx_tensorrt_protobuf_source": ensure_debian_source("protobuf", "bookworm"),
        "onnx_tensorrt_googletest_source": ensure_debian_source("googletest", "bookworm"),
    }


@pytest.fixture(scope="module", autouse=True)
def provisioned_lab(lab, sources):
    assert lab.playbook(extra_vars=sources, timeout=7200).rc == 0


@pytest.mark.parametrize(
    ("board", "expected"), [("nano", "2022.1 (11, 8, 0)"), ("orin", "2024.1.2 (12, 6, 0)")]
)
def test_pycuda_matches_the_boards_python_and_cuda(lab, board, expected):
    script = """
import os, pycuda.compiler, pycuda.driver, pycuda.gpuarray
assert os.listdir(pycuda.compiler._find_pycuda_include_path())
print(pycuda.VERSION_TEXT, pycuda.driver.get_version())
"""
    assert lab[board].run(f"{PYTHON} -B -", stdin=script).stdout.strip() == expected


def test_program_links_the_private_protobuf_and_googletest(lab):
    libraries = f"-I{PRIVATE_PREFIX}/include -L{PRIVATE_PREFIX}/lib -lprotobuf -lgtest_main -lgtest -pthread"
    output = lab["orin"].run(f"g++ -xc++ - {libraries} -o /tmp/test && /tmp/test", stdin=TEST_PROGRAM).stdout
    assert "[  PASSED  ] 1 test." in output
    assert lab["orin"].run(f"{PRIVATE_PREFIX}/bin/protoc --version").stdout.strip() == "libprotoc 3.21.12"
    assert lab["orin"].run("find /usr -name protoc -o -name 'libprotobuf*' -o -name 'libgtest*'").stdout == ""


def test_parser_reads_the_smoke_test_model_with_the_private_protobuf(lab):
    model = runpy.run_path(CHECKOUT / "plugins/plugin_utils/stacks/tensorrt/on_board/smoke_test.py")["MODEL"]
    script = f"""
import ctypes
parser = ctypes.CDLL("{PRIVATE_PREFIX}/lib/libnvonnxparser.so")
print(parser.standinIrVersion({model!r}, {len(model)}), parser.standinIrVersion({model!r}, {len(model) - 1}))
"""
    assert lab["orin"].run(f"{PYTHON} -B -", stdin=script).stdout.split() == ["3", "-1"]


def test_smoke_test_fails_without_a_gpu_and_nothing_is_rebuilt(lab, sources):
    run = lab.playbook(extra_vars={**sources, "boards_device": "gpu"}, limit="nano")
    assert run.rc != 0
    assert "pycuda could not start on the GPU" in run.output
    assert not re.search(r"Build pycuda", run.output)
