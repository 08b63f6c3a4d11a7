"""The TensorRT settings of the worker and of the smoke test, passed to the real interface of pinned Paddles."""

import json
import subprocess

import pytest
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.catalog import RECIPES
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.paddle.network import SMOKE_TEST_NETWORK

from tests.unit.benchmark.local_board import create_plan, ensure_venv_python, run_plan
from tests.unit.conftest import new_run

__all__ = ["new_run"]

# PyPI has the earlier pins only as wheels that require CUDA 10.
PINNED_VERSIONS = ("2.6.2", "3.0.0")
# A CPU wheel binds the arguments, where a wrong one is a TypeError, and only then finds that it has no TensorRT.
FAKE_GPU_PRELUDE = """
import sys, paddle.inference as real
Real = real.Config
def create_binding_stub(name):
    def call(self, *arguments, **keywords):
        try:
            getattr(Real(), name)(*arguments, **keywords)
        except (RuntimeError, ValueError, OSError):
            pass
        print("detect a sub-graph with 3 nodes\\nPrepare TRT engine" * name.endswith("engine"), file=sys.stderr)
    return call
class Config(Real):
    def use_gpu(self): return True
shapes = "enable_tuned_tensorrt_dynamic_shape", "set_trt_dynamic_shape_info"
for name in ("enable_use_gpu", "enable_tensorrt_engine", *shapes):
    setattr(Config, name, create_binding_stub(name))
real.Config = Config
"""


@pytest.fixture(scope="module", params=PINNED_VERSIONS)
def python(request):
    return ensure_venv_python("3.10", [f"paddlepaddle=={request.param}", "numpy<2", "setuptools"])


def test_paddle_accepts_worker_settings(python, tmp_path):
    planned = create_plan(["paddle"], devices="cpu,tensorrt_fp16", runs=1)
    result = run_plan(python, tmp_path, planned, FAKE_GPU_PRELUDE)["paddle", "tensorrt_fp16"]
    assert result["status"] == "measured", result
    assert result["outputs"][0]["difference"] < 1e-4


def test_paddle_accepts_smoke_test_settings(python, tmp_path):
    argument = json.dumps({"device": "tensorrt", "network": SMOKE_TEST_NETWORK, "explicit_shapes": True})
    script = FAKE_GPU_PRELUDE + RECIPES["paddle"].smoke_test_path.read_text()
    output = subprocess.check_output([python, "-c", script, argument], cwd=tmp_path)
    assert json.loads(output.splitlines()[-1])["tensorrt_operators"] == 3
