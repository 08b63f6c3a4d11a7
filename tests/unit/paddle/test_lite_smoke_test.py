"""Paddle Lite's smoke test, with the real library and real converted models."""

import base64
import json
import struct
import subprocess
import zipfile

import pytest
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.catalog import RECIPES
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.paddle import model_format, network
from ansible_collections.edgelab.boards.plugins.plugin_utils.workflows.delivery import compiled_models
from ansible_collections.edgelab.boards.plugins.plugin_utils.workflows.delivery.generated import create_loader

from tests.unit.paddle.boards import create_rk3399_facts
from tests.unit.recipes.boards import create_plan
from tools.conda import ensure_conda_prefix
from tools.pypi import download_wheel

RECIPE = RECIPES["paddle_lite"]
WEIGHTS = base64.b64decode(network.SMOKE_TEST_NETWORK["weights"])
NAN_WEIGHTS = WEIGHTS[:-4] + struct.pack("<f", float("nan"))
LOADER_SCRIPT = """
import json, numpy, os
sys.path.append("models/loader.zip")
from edgelab_models import load_model
model, image = load_model("net", "models"), numpy.ones((2, 3, 3, 3), "uint8")
outputs = [model.run(image)[0].ravel().tolist(), model.run(image=image.tolist())[0].ravel().tolist()]
for call in (lambda: model.run(image[:, :2]), lambda: load_model("nett", "models")):
    try:
        call()
    except (ValueError, LookupError) as error:
        outputs.append(str(error))
print(json.dumps(outputs))
"""


@pytest.fixture(scope="module")
def library_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("lite")
    with zipfile.ZipFile(download_wheel("paddlelite==2.13rc0", "3.9", "manylinux1_x86_64")) as wheel:
        wheel.extractall(directory)
    return directory / "paddlelite-2.13rc0.data/purelib"


@pytest.fixture
def run_script(tmp_path, library_directory):
    python = ensure_conda_prefix("lite", ["python 3.9.*", "numpy <2", "libgomp"]) / "bin/python"

    def run(script, *arguments):
        prelude = f"import sys; sys.path.append({str(library_directory)!r}); sys.prefix = {str(tmp_path)!r}\n"
        command = [python, "-c", prelude + script, *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


@pytest.fixture
def install_model(tmp_path, run_script):
    """A function that converts a convolution, and returns the smoke test's argument."""

    def install(input_shape, weights):
        tensors = [
            model_format.encode_tensor("kernel", network.KERNEL_SHAPE, is_weight=True),
            model_format.encode_tensor("image", input_shape),
            model_format.encode_tensor("features", (-1, 4, -1, -1)),
        ]
        operators = [model_format.encode_convolution("image", "kernel", "features", padding=0, stride=1)]
        (tmp_path / "net.pdmodel").write_bytes(
            model_format.encode_program(tensors, operators, "image", "features")
        )
        (tmp_path / "net.pdiparams").write_bytes(weights)
        (tmp_path / "opt/paddle_lite/models").mkdir(parents=True)
        conversion = "'', 'net.pdmodel', 'net.pdiparams', 'naive_buffer', 'x86', 'opt/paddle_lite/models/net'"
        run_script(f"from paddlelite import lite; lite.Opt().run_optimize({conversion})").check_returncode()
        facts = {**create_rk3399_facts("20.04"), "arch": "x86_64", "python": "3.9"}
        plan = create_plan("paddle_lite", facts, paddle_lite_models=[str(tmp_path / "net.pdmodel")])
        return RECIPE.get_installation(plan, plan.version, facts).smoke_test_argument

    return install


@pytest.fixture
def run_smoke_test(install_model, run_script):
    return lambda *model: run_script(RECIPE.smoke_test_path.read_text(), json.dumps(install_model(*model)))


@pytest.mark.parametrize(
    ("input_shape", "device"), [((-1, 3, 6, 6), "cpu"), ((-1, 3, -1, -1), "cpu"), ((-1, -1, -1), "none")]
)
def test_model_counts_as_proved_only_if_it_ran(run_smoke_test, input_shape, device):
    result = run_smoke_test(input_shape, WEIGHTS)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout.splitlines()[-1])["device"] == device


@pytest.mark.parametrize("input_shape", [(1, 3, 6, 6), (-1, 3, -1, -1)])
def test_output_that_is_not_finite_fails(run_smoke_test, input_shape):
    result = run_smoke_test(input_shape, NAN_WEIGHTS)
    assert result.returncode != 0 and "net.nb is not finite" in result.stderr


def test_model_that_loads_but_cannot_run_fails(run_smoke_test):
    assert run_smoke_test((1, 3, 6), WEIGHTS).returncode != 0


def test_loader_converts_and_validates_inputs(install_model, run_script, tmp_path, monkeypatch):
    monkeypatch.setattr(compiled_models, "LITE_MODELS_DIRECTORY", f"{tmp_path}/opt/paddle_lite/models")
    monkeypatch.setattr(compiled_models, "ensure_description", lambda _, description: description)
    stacks = {"paddle_lite": {"proof": {"argument": install_model((-1, 3, -1, -1), WEIGHTS)}}}
    (description,) = compiled_models.plan_compiled_models(None, stacks)["net"]["parts"]
    (tmp_path / "models/net").mkdir(parents=True)
    (tmp_path / "models/net/model.json").write_text(json.dumps(description))
    (tmp_path / "models/loader.zip").write_bytes(create_loader())
    result = run_script(LOADER_SCRIPT)
    assert result.returncode == 0, result.stderr
    kernel = struct.unpack("<108f", WEIGHTS[-432:])
    expected = [sum(kernel[start : start + 27]) for start in range(0, 108, 27)] * 2
    assert json.loads(result.stdout.splitlines()[-1]) == [
        expected,
        expected,
        "image must have the shape (-1, 3, -1, -1), not (2, 2, 3, 3).",
        "This board has no model named 'nett'. It has: net.",
    ]
