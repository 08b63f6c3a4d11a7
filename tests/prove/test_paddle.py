"""Real Paddle and Paddle Lite wheels through the roles, with a pretrained ResNet-18 and a photograph of a cat."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.catalog import RECIPES
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.paddle.network import SMOKE_TEST_NETWORK
from rig.lab import Lab

from tests.unit.paddle.fixtures import keep_python_3_6
from tests.unit.tvm.examples import copy_to_board, ensure_generated_files
from tools.pypi import download_wheel

DATA_DIRECTORY = Path(__file__).with_name("paddle")
PYTHON = "runuser -u student -- /opt/edgelab/venv/bin/python"
# ImageNet's classes from tabby to Egyptian cat.
CAT_CLASSES = range(281, 286)
# Real Paddle on the CPU, made to accept the GPU's settings and to log `log`.
FAKE_GPU_PRELUDE = """
import sys, paddle.inference as real
class Config(real.Config):
    def enable_use_gpu(self, *_): pass
    def use_gpu(self): return True
    def enable_tensorrt_engine(self, **_): print({log!r}, file=sys.stderr)
real.Config = Config
"""


@pytest.fixture(scope="module")
def resnet():
    tools = ("paddlepaddle==2.6.2", "numpy<2", "setuptools", "huggingface-hub", "safetensors", "scikit-image")
    return ensure_generated_files(DATA_DIRECTORY / "export_resnet.py", *tools)


@pytest.fixture(scope="module")
def lab(resnet):
    with Lab(DATA_DIRECTORY / "hosts.yml") as lab:
        keep_python_3_6(lab["old"])
        for board in lab.boards.values():
            copy_to_board(
                board, DATA_DIRECTORY / "classify.py", resnet / "cat.npz", *resnet.glob("resnet18.pd*")
            )
        yield lab


@pytest.fixture(scope="module")
def pc(lab, resnet):
    assert lab.playbook(limit="pc", extra_vars={"paddle_lite_models": resnet / "resnet18.pdmodel"}).rc == 0
    return lab["pc"]


def assert_classifies_cat(board, stack, environment=""):
    output = board.run(f"{environment} {PYTHON} /tmp/classify.py {stack}").stdout
    top_class, error = json.loads(output.splitlines()[-1])
    print(f"{board.spec.name}, {stack}: class {top_class}, maximum error {error:.1e}")
    assert top_class in CAT_CLASSES
    assert error < 1e-3


def test_aarch64_wheel_runs_on_cortex_a72(lab):
    run = lab.playbook(limit="firefly", timeout=3600)
    assert run.rc == 0
    assert "paddle 3.2.2" in run.output
    assert_classifies_cat(lab["firefly"], "paddle", "QEMU_CPU=cortex-a72")


@pytest.mark.parametrize("stack", ["paddle", "paddle_lite"])
def test_both_stacks_share_venv(pc, stack):
    assert_classifies_cat(pc, stack)


def test_second_run_changes_nothing(lab, pc, resnet):
    second_run = lab.playbook(limit="pc", extra_vars={"paddle_lite_models": resnet / "resnet18"})
    assert (second_run.rc, second_run.recap["pc"]["changed"]) == (0, 0)


@pytest.mark.parametrize(
    ("prelude", "last_line"),
    [
        ("", "built without CUDA"),
        (FAKE_GPU_PRELUDE.format(log=""), "no TensorRT subgraph"),
        (FAKE_GPU_PRELUDE.format(log="---  detect a sub-graph with 3 nodes"), "no TensorRT subgraph"),
        (
            FAKE_GPU_PRELUDE.format(log="---  detect a sub-graph with 3 nodes\nPrepare TRT engine"),
            '"tensorrt_operators": 3',
        ),
    ],
    ids=["cpu-wheel", "no-subgraph", "no-engine", "engine"],
)
def test_smoke_test_accepts_tensorrt_only_with_engine(pc, prelude, last_line):
    argument = json.dumps({"device": "tensorrt", "network": SMOKE_TEST_NETWORK, "explicit_shapes": False})
    script = prelude + RECIPES["paddle"].smoke_test_path.read_text()
    process = pc.run(f"cd ~student && {PYTHON} - '{argument}' 2>&1", check=False, stdin=script)
    assert last_line in process.stdout.splitlines()[-1]
    assert (process.returncode == 0) == ("operators" in last_line)


@pytest.mark.parametrize(
    ("suffix", "corrupt", "fragment"),
    [
        (".pdiparams", lambda data: data[:100000], "bad.pdiparams of the model bad is truncated"),
        (".pdmodel", lambda data: data[:3000], "bad.pdmodel of the model bad is corrupt"),
        (".pdmodel", lambda data: data.replace(b"relu", b"rexu"), "unsupported ops are: 'rexu'"),
    ],
    ids=["weights", "program", "operator"],
)
def test_conversion_failure_names_model_and_keeps_previous(
    lab, pc, resnet, tmp_path, suffix, corrupt, fragment
):
    for part in (".pdmodel", ".pdiparams"):
        data = (resnet / f"resnet18{part}").read_bytes()
        (tmp_path / f"bad{part}").write_bytes(corrupt(data) if part == suffix else data)
    run = lab.playbook(limit="pc", extra_vars={"paddle_lite_models": tmp_path / "bad"})
    assert run.rc != 0
    assert fragment in " ".join(run.output.split())
    assert_classifies_cat(pc, "paddle_lite")


def test_lite_source_build_converts_with_built_wheel(lab, pc, resnet, tmp_path):
    source = shutil.copytree(DATA_DIRECTORY / "lite", tmp_path / "source")
    with zipfile.ZipFile(download_wheel("paddlelite==2.13rc0", "3.9", "manylinux1_x86_64")) as wheel:
        wheel.extractall(tmp_path)
    (tmp_path / "paddlelite-2.13rc0.data/purelib/paddlelite").rename(source / "paddlelite")
    archive = shutil.make_archive(tmp_path / "lite", "tar", source)
    run = lab.playbook(
        limit="pc", extra_vars={"paddle_lite_models": resnet / "resnet18", "paddle_lite_source": archive}
    )
    assert run.rc == 0
    assert "paddle_lite 2.13rc0 (models: resnet18)" in run.output
    pc.run("test -e /opt/edgelab/venv/opt/paddle_lite/lib/libpaddle_light_api_shared.so")
    assert_classifies_cat(pc, "paddle_lite")


def test_python_3_6_supports_old_interface_and_lite_2_12(lab, resnet):
    """Upstream's 2.0.0-alpha0 for x86-64, which has no paddle.inference."""
    wheel = download_wheel("paddlepaddle-gpu==2.0.0a0", "3.6", "manylinux1_x86_64")
    run = lab.playbook(
        limit="old", extra_vars={"paddle_build_wheel": wheel, "paddle_lite_models": resnet / "resnet18"}
    )
    assert run.rc == 0
    assert "paddle 2.0.0a0" in run.output
    assert "paddle_lite 2.12 " in run.output
    assert_classifies_cat(lab["old"], "paddle_lite")
