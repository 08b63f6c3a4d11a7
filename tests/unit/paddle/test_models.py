"""The accepted forms of paddle_lite_models, and the files that are rejected."""

import base64
import re

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.core.errors import ProvisioningError
from ansible_collections.edgelab.boards.plugins.plugin_utils.settings.settings import Settings
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.paddle.network import SMOKE_TEST_NETWORK
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.paddle_lite.models import list_models

from tests.unit.paddle.boards import create_rk3399_facts
from tests.unit.recipes.boards import create_plan

PROGRAM, WEIGHTS = (base64.b64decode(SMOKE_TEST_NETWORK[part]) for part in ("program", "weights"))
FILES = {
    "my models/net.pdmodel": PROGRAM,
    "my models/net.pdiparams": WEIGHTS,
    "net/inference.pdmodel": PROGRAM,
    "net/inference.pdiparams": WEIGHTS,
    "old/net/__model__": PROGRAM,
    "old/net/__params__": WEIGHTS,
    "new/inference.json": b'{"base_code": 1}',
    "net.nb": b"\2\0v2.12",
    "no_weights.pdmodel": PROGRAM,
    "pointer.pdmodel": b"version https://git-lfs.github.com/spec/v1",
    "empty.pdmodel": b"",
    "trained.pdmodel": PROGRAM,
    "trained.pdiparams": b"\x80\x04pickle",
}


@pytest.fixture(autouse=True)
def model_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, content in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)


def parse_models(value):
    return list_models(Settings({"paddle_lite_models": value}))


@pytest.mark.parametrize(
    "value",
    [
        "my models/net.pdmodel",
        ["my models/net"],
        "['net/']",
        " net/inference.pdmodel, ",
        "old/net",
        ["old/net/__model__", None],
        {"net": "net"},
        "{net: old/net}",
    ],
)
def test_model_is_resolved_from_any_path_form(value):
    (model,) = parse_models(value)
    assert (model.name, model.program.read_bytes(), model.weights.read_bytes()) == ("net", PROGRAM, WEIGHTS)


@pytest.mark.parametrize(
    ("value", "pattern"),
    [
        ("missing.pdmodel", "'missing.pdmodel'.* is not a file on the controller"),
        ("new", "inference.json is in Paddle 3's JSON format"),
        ("net.nb", "net.nb is converted already"),
        ("no_weights.pdmodel", "no_weights.pdmodel has no weights beside it, as no_weights.pdiparams"),
        ("pointer.pdmodel", "pointer.pdmodel is not a Paddle program"),
        ("empty.pdmodel", "empty.pdmodel is not a Paddle program"),
        ("net/inference.pdiparams", "inference.pdiparams is not a Paddle program"),
        ("trained", "trained.pdiparams does not contain Paddle's inference weights"),
        ("net, old/net", "'net' is the name of two models"),
        ({"../$(id)": "net"}, "cannot be a model's name"),
        ({"-x": "net"}, "cannot be a model's name"),
    ],
)
def test_invalid_model_error_names_file_and_cause(value, pattern):
    with pytest.raises(ProvisioningError) as raised:
        parse_models(value)
    assert re.search(pattern, raised.value.cause)


def test_conversion_depends_on_runtime_build():
    plan = create_plan("paddle_lite", create_rk3399_facts("20.04"), paddle_lite_models="net")
    (conversion,) = plan.parts
    assert conversion.dependencies == (plan.build,)
    assert " arm " in conversion.steps[0].script
    assert plan.build == create_plan("paddle_lite", create_rk3399_facts("20.04")).build


def test_conversion_bundles_custom_wheel(tmp_path):
    wheel = tmp_path / "paddlelite-2.11-cp38-cp38-linux_aarch64.whl"
    wheel.touch()
    plan = create_plan(
        "paddle_lite", create_rk3399_facts("20.04"), paddle_lite_models="net", paddle_lite_wheel=str(wheel)
    )
    assert (plan.version, plan.build.part, plan.bundled_wheels[0][0].file) == ("2.11", "models", wheel)
