"""The options of onnxruntime's TensorRT provider, against the official GPU wheel of each pinned release.

A wheel parses them before it loads the provider, which fails here. PyPI's index may lack wheels before 1.11.
"""

import json
import subprocess
import zipfile

import pytest
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.onnxruntime.versions import PINS
from ansible_collections.edgelab.boards.plugins.plugin_utils.workflows.delivery.generated import create_loader
from packaging.version import Version

from tests.unit.benchmark.onnx_files import write_onnx
from tools.conda import ensure_conda_prefix
from tools.pypi import download_wheel

# By minor version: the requirement's version, its Python and its platform.
WHEELS = {
    11: ("1.11.0", "3.9", "manylinux_2_17_x86_64"),
    12: ("1.12.1", "3.10", "manylinux_2_17_x86_64"),
    16: ("1.16.3", "3.10", "manylinux_2_17_x86_64"),
    17: ("1.17.0", "3.10", "manylinux_2_28_x86_64"),
    19: ("1.19.2", "3.10", "manylinux_2_28_x86_64"),
    23: ("1.23.2", "3.10", "manylinux_2_28_x86_64"),
    24: ("1.24.4", "3.12", "manylinux_2_28_x86_64"),
    32: ("1.32.0", "3.12", "manylinux_2_28_x86_64"),
}
CHECK_SCRIPT = """
import onnxruntime, os, sys
# 1.11 and 1.12 set this if TensorRT is missing, and then ignore the options.
os.environ.pop("ORT_TENSORRT_UNAVAILABLE", None)
# From 1.17, this would load the provider before the options are parsed.
onnxruntime.InferenceSession._register_ep_custom_ops = lambda *arguments: None
def create_session(*arguments, create=onnxruntime.InferenceSession, **options):
    if options["provider_options"][0]:
        options["provider_options"][0].update(dict.fromkeys(sys.argv[1:], "1"))
    return create(*arguments, **options)
onnxruntime.InferenceSession = create_session
from edgelab_models.plugin_utils.workflows.delivery.on_board.check import main
main("net")
"""


def test_wheels_cover_pins():
    assert {Version(pin).minor for pin in PINS} - WHEELS.keys() == {0, 6, 10}


@pytest.mark.parametrize("minor", WHEELS)
def test_options_are_valid_and_fallback_fails_check(minor, tmp_path):
    version, python, platform = WHEELS[minor]
    with zipfile.ZipFile(download_wheel(f"onnxruntime-gpu=={version}", python, platform)) as wheel:
        names = [name for name in wheel.namelist() if name.endswith(".py") or "pybind11_state" in name]
        wheel.extractall(tmp_path, [*names, "onnxruntime/capi/libonnxruntime_providers_shared.so"])
    (tmp_path / "loader.zip").write_bytes(create_loader())
    (tmp_path / "net/engine").mkdir(parents=True)
    write_onnx(tmp_path / "net/model.onnx")
    inputs = [{"name": "x", "dtype": "float32", "shape": [1, 2]}]
    description = {"runtime": "onnxruntime", "device": "tensorrt_fp16", "inputs": inputs, "outputs": ["y"]}
    (tmp_path / "net/model.json").write_text(json.dumps(description))
    interpreter = ensure_conda_prefix("numpy", [f"python={python}", "numpy=1.26.4"]) / "bin/python"

    def run_check(*extra_options):
        environment = {"PYTHONPATH": f"{tmp_path}:{tmp_path}/loader.zip", "ORT_DISABLE_TELEMETRY": "1"}
        command = [interpreter, "-c", CHECK_SCRIPT, *extra_options]
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        (tmp_path / "engine").rmdir()
        assert result.returncode == 1
        return result.stdout + result.stderr

    output = run_check()
    assert "[ERROR] [TensorRT]" not in output and "Invalid TensorRT EP option" not in output
    # 1.12 raises an error, and the others fall back to the CPU.
    assert ("Failed to load library" if minor == 12 else "could not start its Tensorrt") in output
    assert "Invalid TensorRT EP option: trt_unknown" in run_check("trt_unknown")
