"""Our calls, against NVIDIA's Python bindings. Their libraries are stubs, so nothing is built."""

import json
import re
import subprocess
import zipfile
from pathlib import Path

import pytest
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.catalog import RECIPES
from ansible_collections.edgelab.boards.plugins.plugin_utils.workflows.delivery.generated import create_loader
from rig.fakes.tensorrt_tarballs import build_shared_library

from tools.conda import ensure_conda_prefix
from tools.pypi import download_wheel

SMOKE_TEST_PATH = RECIPES["tensorrt"].smoke_test_path
RELEASES = {
    "8.4.1": ("nvidia-tensorrt==8.4.1.5", "manylinux_2_17_x86_64", 8401),
    "8.6.1": ("tensorrt-bindings==8.6.1", "manylinux_2_17_x86_64", 8601),
    "10.3.0": ("tensorrt-cu12-bindings==10.3.0", "manylinux_2_17_x86_64", 100300),
    "10.13.3": ("tensorrt-cu13-bindings==10.13.3.9", "manylinux_2_28_x86_64", 101303),
}
TRACE_SCRIPT_PATH = Path(__file__).with_name("trace_calls.py")


@pytest.fixture(scope="module", params=RELEASES)
def version(request):
    return request.param


@pytest.fixture(scope="module")
def run_python(tmp_path_factory, version):
    directory = tmp_path_factory.mktemp("bindings")
    requirement, platform, version_number = RELEASES[version]
    with zipfile.ZipFile(download_wheel(requirement, "3.10", platform)) as wheel:
        wheel.extractall(directory, [name for name in wheel.namelist() if "/lib" not in name])
    binary = next(directory.glob("*/tensorrt.so")).parent.rename(directory / "tensorrt") / "tensorrt.so"
    (directory / "loader.zip").write_bytes(create_loader())
    listing = subprocess.check_output(["readelf", "-W", "--dynamic", "--dyn-syms", binary], text=True)
    names = re.findall(r"GLOBAL +DEFAULT +UND (?!_?Py|dl)(\w+)$", listing, re.MULTILINE)
    source = "".join(f'extern "C" void* {name}() {{ return 0; }}\n' for name in names)
    source += f'extern "C" int getInferLibVersion() {{ return {version_number}; }}\n'
    for library in re.findall(r"\[(libnv.*)\]", listing):
        build_shared_library(directory / library, source)
    interpreter = ensure_conda_prefix("numpy", ["python=3.10", "numpy=1.26.4"]) / "bin/python"
    environment = {"LD_LIBRARY_PATH": str(directory), "PYTHONPATH": f"{directory}:{directory}/loader.zip"}
    return lambda *arguments: subprocess.run(
        [interpreter, *arguments], cwd=directory, env=environment, capture_output=True, text=True
    )


def test_versions_match_and_a_missing_gpu_is_reported(run_python, version):
    def run_smoke_test(device):
        return run_python(SMOKE_TEST_PATH, json.dumps({"device": device, "version": version}))

    assert json.loads(run_smoke_test("cpu").stdout) == {"device": "none", "version": version}
    assert "could not start on the GPU" in run_smoke_test("tensorrt").stderr


def test_every_call_of_the_smoke_test_matches_a_signature(run_python):
    result = run_python(TRACE_SCRIPT_PATH, "smoke_test")
    assert result.returncode == 0, result.stderr
    assert {"IExecutionContext.execute_v2", "OnnxParser.parse", "INetworkDefinition.add_input"} <= set(
        result.stdout.split()
    )


def test_every_call_of_the_engine_builder_and_loader_matches_a_signature(run_python):
    result = run_python(TRACE_SCRIPT_PATH, "engine")
    assert result.returncode == 0, result.stderr
    expected = {"IOptimizationProfile.set_shape", "ICudaEngine.serialize", "IExecutionContext.execute_v2"}
    assert expected <= set(result.stdout.split())
