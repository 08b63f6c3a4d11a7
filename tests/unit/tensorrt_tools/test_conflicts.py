"""Requirements between stacks, which the controller resolves before it changes a venv."""

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.core.errors import ProvisioningError
from ansible_collections.edgelab.boards.plugins.plugin_utils.deployment.artifacts import ensure_bundled_wheels
from ansible_collections.edgelab.boards.plugins.plugin_utils.deployment.venv_state import resolve_venv_state
from ansible_collections.edgelab.boards.plugins.plugin_utils.settings.settings import Settings
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.selection import (
    VenvBase,
    create_install_plan,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.verification.target import Target
from rig.fakes.tensorrt_tools import make_torch_wheel
from rig.fakes.wheels import make_wheel

from tests.unit.tensorrt_tools.machines import NANO, create_plan

FACTS = {**NANO, "arch": "x86_64"}
BASE = VenvBase("/usr/bin/python3", FACTS, Target.from_facts(FACTS), {}, [])
INDEX = [
    ("pip", "21.3"),
    ("numpy", "1.19.4"),
    ("numpy", "2.0"),
    ("torch", "2.4.0"),
    ("tables", "1.0", ["torch>=1.8"]),
    ("torchaudio", "2.4.0", ["torch==2.4.0"]),
]


@pytest.fixture
def settings(tmp_path):
    for name, *arguments in INDEX:
        wheel = make_wheel(tmp_path / "index" / name, name, *arguments)
        with wheel.with_name("index.html").open("a") as page:
            page.write(f'<a href="{wheel.name}">{wheel.name}</a>')
    return Settings({"boards_store": tmp_path / "store", "boards_pypi_index": (tmp_path / "index").as_uri()})


def create_stack_state(*wheels, requirements=(), constraints=()):
    return {
        "wheels": [{"name": f"{wheel}-py3-none-any.whl", "sha256": wheel} for wheel in wheels],
        "provides": [wheel.split("-")[0] for wheel in wheels],
        "requirements": list(requirements),
        "constraints": list(constraints),
    }


def list_wheel_names(venv):
    return sorted(wheel["name"].removesuffix("-py3-none-any.whl") for wheel in venv["wheels"])


def test_dependency_cannot_replace_the_cuda_pytorch(settings):
    venv = resolve_venv_state(
        {"torch2trt": create_stack_state("torch-1.10.0")}, ["tables", "torch"], BASE, settings
    )
    assert list_wheel_names(venv) == ["pip-21.3", "tables-1.0", "torch-1.10.0"]


@pytest.mark.parametrize(
    ("other", "packages", "message"),
    [
        (
            create_stack_state(),
            ["torchaudio"],
            r"torchaudio needs torch==2\.4\.0, but torch2trt comes with torch 1\.10\.0",
        ),
        (create_stack_state(requirements=["torch>=2"]), [], "needs torch>=2, but torch2trt comes with"),
        (create_stack_state(requirements=["numpy>=2"]), [], "satisfies numpy<2 and numpy>=2"),
        (create_stack_state("torch-2.4.0"), [], "a venv can contain only one"),
    ],
)
def test_conflict_is_reported(settings, other, packages, message):
    stacks = {"torch2trt": create_stack_state("torch-1.10.0", constraints=["numpy<2"]), "other": other}
    with pytest.raises(ProvisioningError, match=message):
        resolve_venv_state(stacks, packages, BASE, settings)


def test_shared_wheel_is_installed_once_and_replaces_the_system_module(settings):
    venv = resolve_venv_state(
        {"one": create_stack_state("tensorrt-8.6.1"), "two": create_stack_state("tensorrt-8.6.1")},
        [],
        BASE,
        settings,
    )
    assert (list_wheel_names(venv), venv["system_modules"]) == (["pip-21.3", "tensorrt-8.6.1"], ["cv2"])


def test_cpu_pytorch_is_detected_by_its_libraries(settings, tmp_path):
    def ensure_torch_wheel(cuda):
        wheel = make_torch_wheel(tmp_path / str(cuda), "1.10.0", cuda)
        return ensure_bundled_wheels(
            create_plan("torch2trt", FACTS, torch2trt_torch_wheel=wheel), BASE, settings
        )

    assert ensure_torch_wheel("10.2")[0]["project"] == "torch"
    with pytest.raises(ProvisioningError, match="This is a CPU build"):
        ensure_torch_wheel(None)


def test_missing_bindings_are_reported(settings):
    with pytest.raises(
        ProvisioningError, match=r"needs JetPack's tensorrt module, and there is none for Python 3\.6"
    ):
        create_install_plan("tensorrt", BASE, settings)
