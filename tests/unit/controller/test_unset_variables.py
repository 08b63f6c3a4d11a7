"""An unset variable changes nothing. The cases are generated from the roles' argument specs."""

import base64
import json
import re
import subprocess
from dataclasses import replace

import pytest
import yaml
from ansible_collections.edgelab.boards.plugins.module_utils.core import paths
from ansible_collections.edgelab.boards.plugins.module_utils.core.errors import ProvisioningError
from ansible_collections.edgelab.boards.plugins.module_utils.core.records import (
    Record,
    list_record_names,
    load_record,
)
from ansible_collections.edgelab.boards.plugins.module_utils.resources import proxy
from ansible_collections.edgelab.boards.plugins.module_utils.resources.catalog import get_resource_class
from ansible_collections.edgelab.boards.plugins.module_utils.resources.inheritance import mark_as_removal
from ansible_collections.edgelab.boards.plugins.plugin_utils.settings.desired_state import (
    get_desired_state,
    get_resource_options,
    get_system_modules,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.settings.persistence import is_persistent
from ansible_collections.edgelab.boards.plugins.plugin_utils.settings.settings import COLLECTION, Settings
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.catalog import RECIPES
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.paddle.network import SMOKE_TEST_NETWORK
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.selection import (
    create_install_plan,
    create_venv_base,
    get_extra_requirements,
    get_requested_stacks,
)
from rig.fakes.tensorrt_tarballs import make_tarball

from tests.unit.recipes.boards import JETPACK
from tests.unit.tensorrt_tools.machines import WORKSTATION

ROLES = {path.parents[1]: path for path in COLLECTION.glob("roles/*/meta/argument_specs.yml")}
OPTIONS = {
    name: {**option, "role": role}
    for role, path in ROLES.items()
    for name, option in yaml.safe_load(path.read_text())["argument_specs"]["main"].get("options", {}).items()
}
XAVIER = {
    **JETPACK["5.1"],
    "soc": "tegra194",
    "jetpack": "5.1.2",
    "l4t": "35.4.1",
    "tensorrt_lib": "/usr/lib",
}
SHA256, SECRET = "0" * 64, "s3cret"
TARBALL = "TensorRT.tar.gz"
# Values other than the default, by a variable's name or the end of it. Other types get a generic value.
SAMPLES = {
    "boards_device": "cpu",
    "boards_performance": "max",
    "boards_proxy": f"http://me:{SECRET}%2F@proxy.lab:3128",
    "boards_proxy_ca": "ca.pem",
    "boards_students_file": "class.csv",
    "boards_student_devices": ["camera"],
    "base_open_files": 8192,
    "jetson_perf_fan": "max",
    "nccl_prove_all_reduce": True,
    "nccl_version": "2.18.5",
    "onnx_tensorrt_protobuf_version": "3.19.4",
    "onnx_tensorrt_python_onnx": "1.12",
    "ort_build_version": "1.15.1",
    "paddle_build_version": "2.4.2",
    "paddle_lite_models": ["net.pdmodel"],
    "paddle_lite_version": "2.12",
    "pycuda_version": "2022.1",
    "python_env_python": "private",
    "swap_path": "/mnt/usb/swap",
    "swap_size": "0",
    "tensorrt_layout_extras": ["onnx_graphsurgeon"],
    "tensorrt_layout_keep": [],
    "tensorrt_layout_tarball": TARBALL,
    "tensorrt_layout_tensorflow": "tensorflow==2.10.0",
    "torch2trt_torch_version": "2.1.0",
    "torch_build_version": "2.1.0",
    "tvm_cross_cpu": "cortex-a53",
    "tvm_cross_glibc": "2.28",
    "tvm_cross_models": ["net.onnx"],
    "tvm_cross_version": "0.19",
    "_arguments": [f"--token={SECRET}"],
    "_device": "cpu",
    "_from_source": True,
    "_index": f"https://me:{SECRET}@index.lab/simple",
    "_sha256": SHA256,
    "_source": f"https://me:{SECRET}@git.lab/fork.git",
    "_source_ref": "my-branch",
}
WHEEL_NAMES = {
    "paddle_lite": "paddlelite-2.12",
    "torch2trt_torch": "torch-2.0.0",
    "torch_build": "torch-2.0.0",
}
# What both runs set, because the variable has no meaning without it.
CONTEXTS = {
    "boards_device": {"boards_stacks": "onnxruntime"},
    "onnx_tensorrt_onnx_source": {"onnx_tensorrt_onnx_source_ref": "v1"},
    "pycuda_source": {"pycuda_source_ref": "v1"},
    "pycuda_source_ref": {"pycuda_source": "https://git.lab/pycuda.git"},
    "tensorrt_layout_extras": {"tensorrt_layout_tarball": TARBALL},
    "tensorrt_layout_keep": {"tensorrt_layout_tarball": TARBALL},
    "tensorrt_layout_tensorflow": {"tensorrt_layout_tarball": TARBALL, "tensorrt_layout_extras": "uff"},
    "torch2trt_torch_index": {"torch2trt_torch_version": "2.0.0"},
    "torch2trt_torch_packages": {"torch2trt_torch_version": "2.1.0"},
    "torch_build_index": {"torch_build_version": "2.0.0"},
}


def create_sample(name):
    option, prefix = OPTIONS[name], name.removesuffix("_wheel")
    if name.endswith("_wheel"):
        file_name = f"{WHEEL_NAMES.get(prefix, 'custom-1.0')}-cp38-cp38-linux_aarch64.whl"
        return f"https://me:{SECRET}@wheels.lab/{file_name}#sha256={SHA256}"
    generic = {"bool": not option.get("default"), "int": 7, "list": ["sample"]}.get(option["type"], "sample")
    if option.get("default") == {}:
        generic = {"TOKEN": SECRET}
    return SAMPLES.get(name, next((SAMPLES[end] for end in SAMPLES if name.endswith(end)), generic))


def create_context(name):
    tasks = OPTIONS[name]["role"] / "tasks/main.yml"
    stacks = [*task.get("vars", {}).get("stack_names", []) for task in yaml.safe_load(tasks.read_text())]
    context = {"boards_stacks": stacks, **CONTEXTS.get(name, {})}
    location = name.removesuffix("_sha256")
    if location != name:
        is_source = location.endswith("_source")
        context[location] = "source.tar" if is_source else create_sample(location)
    return context


class SimulatedBoard:
    """Runs the real planning and writes real records, but applies no step."""

    def __init__(self, directory, facts=XAVIER):
        self.facts, self.venv, self.plans = facts, None, {}
        self._variables = {
            "boards_store": str(directory / "store"),
            "groups": {"all": ["nano"]},
            "inventory_hostname": "nano",
        }

    def provision(self, **variables):
        """Return what the board has after a run with `variables`."""
        settings = Settings({**self._variables, **variables})
        states = {kind: self._converge_resource(kind, settings) for kind in get_resource_options(settings)}
        self._converge_venv(settings)
        # A plan contains closures, which never compare equal.
        plans = re.sub(r" at 0x\w+", "", repr(self.plans))
        return {**states, **self.venv, "stacks": sorted(self.venv["stacks"]), "plans": plans}

    def _converge_resource(self, kind, settings):
        desired_state = json.loads(json.dumps(get_desired_state(kind, settings, {})))
        resource_class = get_resource_class(kind)
        resource = resource_class(desired_state, load_record(resource_class.get_record_name(desired_state)))
        if resource.is_record_stale():
            resource.save_state(finished=True)
        state = resource.desired_state
        if kind == "proxy" and (files := proxy.render_proxy_files(state["url"], [], None)):
            with open(paths.PROXY_ENVIRONMENT, "w") as file:
                file.write(files[paths.PROXY_ENVIRONMENT].content)
        return {name: state[name] for name in state if name not in ("lock_timeout", "allow_reboot")}

    def _converge_venv(self, settings):
        recorded = {"shared_venv": self.venv}
        snapshot = {
            "facts": self.facts,
            "recorded": recorded,
            "libraries": [],
            "system_modules": ["tensorrt"],
        }
        names = get_requested_stacks(settings, installed=self.venv["stacks"] if self.venv else ())
        base = create_venv_base(snapshot, names, settings)
        stacks = {**base.installed_stacks, **{name: self._install(name, base, settings) for name in names}}
        packages = get_extra_requirements(settings, base)
        self.venv = {
            "python": base.python,
            "python_version": base.facts["python"],
            "system_modules": get_system_modules(settings, base.installed),
            "packages": base.installed_packages if packages is None else packages,
            "stacks": json.loads(json.dumps(stacks)),
        }

    def _install(self, name, base, settings):
        plan = create_install_plan(name, base, settings)
        if plan.kept:
            return plan.kept
        self.plans[name] = replace(plan, inputs=None, inherited_variables=())
        installation = RECIPES[name].get_installation(plan, plan.version or "1.0", base.facts)
        return {
            "version": plan.version or "1.0",
            "remark": installation.annotation,
            "wheels": [{"name": "any-1.0", "sha256": plan.wheel and plan.wheel.sha256}],
            "archives": [],
            "proof": {"argument": installation.smoke_test_argument},
            "inputs": plan.inputs,
        }

    def downgrade_records(self):
        """Release 0.1.0 recorded no variables."""
        for stack in self.venv["stacks"].values():
            del stack["inputs"]


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inputs")
    (directory / TARBALL).symlink_to(make_tarball(tmp_path_factory.mktemp("tarball"), "8.6.1.6", "11.8"))
    for part, name in {"program": "net.pdmodel", "weights": "net.pdiparams"}.items():
        (directory / name).write_bytes(base64.b64decode(SMOKE_TEST_NETWORK[part]))
    for name in ("net.onnx", "source.tar"):
        (directory / name).write_text("content")
    (directory / "class.csv").write_text("username,key\nada,\n")
    command = "openssl req -x509 -newkey ed25519 -nodes -keyout key -subj /CN=proxy -out ca.pem"
    subprocess.run(command.split(), cwd=directory, capture_output=True, check=True)
    return directory


@pytest.fixture
def create_board(tmp_path_factory, input_directory, monkeypatch):
    """Each call replaces the previous board."""
    monkeypatch.chdir(input_directory)

    def create(facts=XAVIER):
        directory = tmp_path_factory.mktemp("board")
        monkeypatch.setattr(paths, "RECORDS", str(directory / "records"))
        monkeypatch.setattr(paths, "PROXY_ENVIRONMENT", str(directory / "proxy.env"))
        return SimulatedBoard(input_directory, facts)

    return create


# These have their own resources, which tests/unit/enroll and tests/unit/delivery run with the variables unset.
TESTED_ELSEWHERE = ("enroll_", "boards_files", "boards_models")


@pytest.mark.parametrize("name", [name for name in OPTIONS if not name.startswith(TESTED_ELSEWHERE)])
def test_omitting_a_variable_changes_nothing(create_board, name):
    context, value = create_context(name), create_sample(name)
    facts = {**XAVIER, **WORKSTATION} if name.startswith("tensorrt_layout_") else XAVIER
    if name == "boards_stacks":
        value = "onnxruntime"
    if name == "tensorrt_layout_tarball_sha256":
        value = subprocess.check_output(["sha256sum", TARBALL], text=True).split()[0]
    board = create_board(facts)
    customized = board.provision(**{**context, name: value})
    assert board.provision(**context) == customized
    assert SECRET not in json.dumps([board.venv, load_record("proxy")])
    if is_persistent(name):
        stacks = board.venv["stacks"].values()
        is_recorded = any(name in stack["inputs"]["values"] | stack["inputs"]["digests"] for stack in stacks)
        assert is_recorded or create_board(facts).provision(**context) != customized, (
            "The sample has no effect."
        )


@pytest.mark.parametrize("role", ROLES, ids=lambda role: role.name)
def test_role_defaults_leave_variables_unset(role):
    for path in role.glob("defaults/main.yml"):
        assert set((yaml.safe_load(path.read_text()) or {}).values()) <= {None}


@pytest.mark.parametrize(
    "name",
    [
        *("boards_proxy", "boards_proxy_ca", "base_open_files", "base_packages", "swap_size", "swap_path"),
        *("jetson_perf_fan", "boards_performance", "python_env_packages", "python_env_system_modules"),
        *("ort_build_version", "ort_build_wheel", "ort_build_defines", "ort_build_from_source"),
        *("boards_device", "tvm_cross_models", "tvm_cross_version"),
    ],
)
def test_empty_value_and_explicit_default_reset(create_board, name):
    context = create_context(name)
    expected = create_board().provision(**context)
    for reset in ("", OPTIONS[name].get("default", "")):
        board = create_board()
        assert board.provision(**context, **{name: create_sample(name)}) != expected
        assert board.provision(**context, **{name: reset}) == expected
        assert board.provision(**context) == expected


@pytest.mark.parametrize("is_finished", [False, True])
@pytest.mark.parametrize("variables", [{}, {"boards_performance": "max"}])
def test_record_that_outlives_a_removal_supplies_no_values(create_board, variables, is_finished):
    expected = create_board().provision(**variables)
    board = create_board()
    board.provision(**variables, base_open_files=8192, swap_size="1G", jetson_perf_mode="5W")
    for name in list_record_names():
        kind, _, instance = name.partition(".")
        resource_class, record = get_resource_class(kind), load_record(name)
        removal = resource_class.plan_removal({"paths": ["/swap"]}, instance).desired_state
        resource_class(mark_as_removal(removal), record).save_state(finished=is_finished)
    assert board.provision(**variables) == expected
    customized = board.provision(**variables, base_open_files=2048)
    assert board.provision(**variables) == customized != expected


def test_repeated_preset_keeps_a_later_override(create_board):
    board = create_board()
    board.provision(jetson_perf_mode="5W")
    assert board.provision(boards_performance="max")["jetson_performance"]["mode"] == "max"
    board.provision(boards_performance="max", jetson_perf_mode="10W")
    assert board.provision(boards_performance="max")["jetson_performance"]["mode"] == "10W"


def test_changing_one_variable_keeps_the_others(create_board):
    board = create_board()
    board.provision(boards_stacks="tvm", tvm_cross_version="0.19", swap_size="1G", swap_path="/mnt/swap")
    state = board.provision(boards_stacks="tvm", tvm_cross_models="net.onnx", swap_size="2G")
    assert board.plans["tvm"].version.startswith("0.19") and state["swap_file"]["path"] == "/mnt/swap"


def test_change_that_needs_an_omitted_file_is_rejected(create_board):
    board = create_board()
    board.provision(boards_stacks="tvm", tvm_cross_models="net.onnx")
    with pytest.raises(ProvisioningError, match=r"for tvm_cross_cpu, but .* does not set tvm_cross_models"):
        board.provision(boards_stacks="tvm", tvm_cross_cpu="cortex-a53")


def test_edited_file_is_not_ignored_beside_an_omitted_variable(create_board, tmp_path):
    board, model = create_board(), tmp_path / "net.onnx"
    model.write_text("first")
    board.provision(boards_stacks="tvm", tvm_cross_models=str(model), tvm_cross_source_ref="fork")
    model.write_text("second")
    with pytest.raises(ProvisioningError, match=r"for one of its files, but .* tvm_cross_source_ref"):
        board.provision(boards_stacks="tvm", tvm_cross_models=str(model))


def test_new_wheel_does_not_need_the_earlier_checksum(create_board):
    board, url = create_board(), create_sample("ort_build_wheel")
    board.provision(boards_stacks="onnxruntime", ort_build_wheel=url, ort_build_wheel_sha256="1" * 64)
    board.provision(boards_stacks="onnxruntime", ort_build_wheel=url.replace("1.0", "2.0"))
    assert board.plans["onnxruntime"].wheel.sha256 == SHA256


@pytest.mark.parametrize(
    "name", ["tvm_cross_models", "tvm_cross_source", "tvm_cross_source_ref", "boards_store"]
)
def test_board_cannot_supply_a_path_or_a_source(create_board, name):
    board = create_board()
    expected = board.provision(boards_stacks="tvm")
    board.venv["stacks"]["tvm"]["inputs"]["values"][name] = "net.onnx"
    assert board.provision(boards_stacks="tvm") == expected


@pytest.mark.parametrize(
    "name", ["ort_build_version", "ort_build_wheel", "ort_build_defines", "tvm_cross_models", "nccl_source"]
)
@pytest.mark.parametrize("inventory", [{}, {"boards_device": "auto"}])
def test_stack_of_the_earlier_release_is_kept(create_board, name, inventory):
    board, context = create_board(), {**create_context(name), **inventory}
    expected = board.provision(**context, **{name: create_sample(name)})
    board.downgrade_records()
    assert board.provision(**context) == expected


def test_earlier_release_keeps_its_version_and_models_through_a_change(create_board):
    board = create_board()
    board.provision(boards_stacks="tvm", tvm_cross_version="0.19", tvm_cross_models="net.onnx")
    board.downgrade_records()
    with pytest.raises(ProvisioningError, match="does not set tvm_cross_models"):
        board.provision(boards_stacks="tvm", tvm_cross_cpu="cortex-a53")
    board.provision(boards_stacks="tvm", tvm_cross_cpu="cortex-a53", tvm_cross_models="net.onnx")
    assert board.plans["tvm"].version.startswith("0.19")


def test_record_without_a_new_option_gives_it_its_default():
    desired_state = get_desired_state("swap_file", Settings({}), {})
    resource = get_resource_class("swap_file")(desired_state, Record({"name": "main", "size": 1 << 30}, {}))
    assert resource.desired_state == {
        "name": "main",
        "size": 1 << 30,
        "path": OPTIONS["swap_path"]["default"],
    }
