"""Every pin's build tools and Python dependencies exist as wheels for the Jetson that it is pinned for."""

import pytest
from ansible import constants
from ansible_collections.edgelab.boards.plugins.plugin_utils.python_packages.lock import ensure_lock
from ansible_collections.edgelab.boards.plugins.plugin_utils.settings.settings import Settings
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.catalog import RECIPES
from ansible_collections.edgelab.boards.plugins.plugin_utils.verification.target import Target

from tests.unit.paddle.boards import create_jetson_facts
from tests.unit.recipes.boards import create_plan

# What upstream's x86-64 wheels require on Linux. aarch64 builds leave out OpenCV, and the role edits 2.0.0a0's.
REQUIRES = {
    "2.0.0a0": "requests protobuf gast>=0.3.3 rarfile Pillow graphviz six funcsigs pyyaml decorator prettytable "
    "objgraph astor pathlib scipy nltk",
    "2.0.1": "requests protobuf Pillow six decorator astor gast>=0.3.3",
    "2.4.2": "requests protobuf<=3.20.0 Pillow six decorator astor paddle-bfloat==0.1.7 opt-einsum==3.3.0",
}


@pytest.fixture
def resolve_wheels(tmp_path_factory, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "DEFAULT_LOCAL_TMP", str(tmp_path))
    settings = Settings({"boards_store": str(tmp_path_factory.getbasetemp() / "paddle-store")})

    def resolve_wheels(facts, requirements, constraints=()):
        target = Target("aarch64", facts["python"], facts["glibc"])
        lock = ensure_lock(list(requirements), list(constraints), [], target, settings)
        return {"-".join(wheel["name"].split("-")[:2]) for wheel in lock["wheels"]}

    return resolve_wheels


@pytest.mark.parametrize(
    ("stack", "jetpack"),
    [*(("paddle", name) for name in ("4.3", "4.6.1", "5.0.2", "5.1.2", "6.2")), ("paddle_lite", "4.6.1")],
)
def test_build_tools_resolve(resolve_wheels, stack, jetpack):
    facts = create_jetson_facts(jetpack)
    assert "patchelf-0.17.2.1" in resolve_wheels(facts, create_plan(stack, facts).build.python_packages)


@pytest.mark.parametrize("version", REQUIRES)
def test_dependencies_resolve_on_python_3_6(resolve_wheels, version):
    facts = create_jetson_facts("4.3")
    installation = RECIPES["paddle"].get_installation(create_plan("paddle", facts), version, facts)
    wheels = resolve_wheels(
        facts, [*REQUIRES[version].split(), *installation.requirements], installation.constraints
    )
    assert {"numpy-1.19.4", "protobuf-3.19.6"} <= wheels
