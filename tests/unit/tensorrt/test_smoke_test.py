"""The smoke test without a GPU. No test here runs a real engine."""

import ctypes
import json
import runpy
import subprocess
import sys
from unittest.mock import MagicMock

import pytest
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.catalog import RECIPES

from tests.unit.tensorrt.shapes import compile_cxx

SMOKE_TEST_PATH = RECIPES["tensorrt"].smoke_test_path


@pytest.fixture
def run_smoke_test(tmp_path, install_release):
    def run(installed, device, version, bindings=None):
        _, lib = install_release(installed, tmp_path)
        packages = tmp_path / "usr/lib/python3.6/dist-packages"
        if bindings is not None:
            (packages / "tensorrt/__init__.py").write_text(bindings)
        result = subprocess.run(
            [sys.executable, SMOKE_TEST_PATH, json.dumps({"device": device, "version": version})],
            env={"LD_LIBRARY_PATH": str(lib), "PYTHONPATH": str(packages)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        return result.returncode, result.stdout.splitlines()[-1]

    return run


@pytest.mark.parametrize("version", ["5.1.6", "8.2.1", "10.3.0", "10.13.2"])
def test_cpu_device_reports_the_library_version(run_smoke_test, version):
    status, line = run_smoke_test(version, "cpu", version)
    assert (status, json.loads(line)) == (0, {"device": "none", "version": version})


@pytest.mark.parametrize(
    ("device", "version", "bindings", "message"),
    [
        ("tensorrt", "8.2.1", None, "could not start on the GPU"),
        ("cpu", "8.5.2", None, "8.2.1 is the version of the library that Python loads"),
        ("cpu", "8.2.1", "__version__ = '8.2.1'", "did not load libnvinfer"),
        ("cpu", "8.2.1", "raise ImportError('one\\ntwo')", "cannot import tensorrt: one two."),
        (
            "cpu",
            "8.2.1",
            "import ctypes; ctypes.CDLL('libnvinfer.so.8'); __version__ = '8.0.1.6'",
            "8.0.1.6 is the version of the Python bindings",
        ),
    ],
)
def test_failure_prints_the_cause_last(run_smoke_test, device, version, bindings, message):
    status, line = run_smoke_test("8.2.1", device, version, bindings)
    assert status == 1
    assert message in line


@pytest.fixture(scope="module")
def cuda_runtime_on_host_memory(tmp_path_factory):
    path = tmp_path_factory.mktemp("cuda") / "libcudart.so"
    text = """#include <stdlib.h>
        #include <string.h>
        extern "C" {
        int cudaMalloc(void** pointer, size_t size) { *pointer = malloc(size); return 0; }
        int cudaMemcpy(void* to, void* from, size_t size, int) { memcpy(to, from, size); return 0; }
        const char* cudaGetErrorString(int) { return ""; }
        }"""
    compile_cxx("g++", text, "-shared", "-fPIC", "-o", path).check_returncode()
    return ctypes.CDLL(path)


@pytest.mark.usefixtures("cuda_runtime_on_host_memory")
@pytest.mark.parametrize("major", [5, 7, 8, 10])
def test_check_inference_compares_the_output_of_a_mock_engine(major):
    smoke_test = runpy.run_path(SMOKE_TEST_PATH.resolve())
    trt, engine = MagicMock(), MagicMock()
    trt.Builder().build_cuda_engine.return_value = trt.Builder().build_engine.return_value = engine
    trt.Runtime().deserialize_cuda_engine.return_value = engine
    engine.get_tensor_name, engine.get_binding_index = "yx".__getitem__, "yx".index

    def check_with(function):
        def execute_engine(*arguments):
            y, x = ((ctypes.c_float * 8).from_address(address) for address in arguments[-1])
            y[:] = [function(value) for value in x]
            return True

        context = engine.create_execution_context()
        context.execute = context.execute_v2 = execute_engine
        smoke_test["check_inference"](trt, major)

    check_with(lambda x: x * x + x)
    for incorrect_function in (lambda x: x * x, lambda x: float("nan")):
        with pytest.raises(smoke_test["SmokeTestError"], match="The engine computed"):
            check_with(incorrect_function)
