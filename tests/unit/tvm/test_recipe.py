"""TVM's install plans, from settings and board facts."""

import random
import re
import subprocess

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.core.errors import ProvisioningError
from ansible_collections.edgelab.boards.plugins.plugin_utils.settings import parsing
from ansible_collections.edgelab.boards.plugins.plugin_utils.settings.settings import Settings
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.tvm.models import parse_input_shapes
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.tvm.recipe import Tvm

FIREFLY = {"arch": "aarch64", "soc": "rk3399", "glibc": "2.23"}
MXNET = {"symbol": "model-symbol.json", "params": "model-0000.params"}


@pytest.fixture(autouse=True)
def model_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.onnx", "my net (2).onnx", *MXNET.values()):
        (tmp_path / name).write_text(name)
    (tmp_path / "empty.onnx").touch()


def create_plan(models=(), facts=FIREFLY, **variables):
    return Tvm().create_plan(facts, Settings({"tvm_cross_models": models, **variables}))


def join_scripts(build):
    return "\n".join(step.script for step in build.steps)


@pytest.mark.parametrize(
    "value",
    [
        ["a.onnx", "my net (2).onnx"],
        "a.onnx, my net (2).onnx",
        "['a.onnx', 'my net (2).onnx']",
        [{"File": " a.onnx", "name": None}, {"file": "my net (2).onnx", "tolerance": "1e-3"}],
    ],
)
def test_models_accept_every_form(value):
    assert [(model.name, model.tolerance) for model in create_plan(value).details] == [
        ("a", 1e-3),
        ("my_net_2_", 1e-3),
    ]


def test_shape_forms_parse_to_same_sizes():
    rng = random.Random(6)
    for _ in range(300):
        shape = [rng.randint(1, 999) for _ in range(rng.randint(1, 5))]
        joined = rng.choice([",", ", ", "x", " X ", " ", "*"]).join(map(str, shape))
        for value in (shape, list(map(str, shape)), rng.choice(["{}", "[{}]", "({},)"]).format(joined)):
            assert parse_input_shapes(value) == {"": shape}
            assert parse_input_shapes({"data": value}) == {"data": shape}
        invalid = list(shape)
        invalid[rng.randrange(len(shape))] = rng.choice([0, -1, "N", None, 1.5, "?", True])
        with pytest.raises(parsing.InvalidValueError):
            parse_input_shapes(invalid)


@pytest.mark.parametrize(
    ("models", "variables", "pattern"),
    [
        ([MXNET], {}, "input shape of model is missing"),
        (["absent.onnx"], {}, "absent.onnx.*not a file"),
        (["empty.onnx"], {}, "empty.onnx is empty"),
        (["model-symbol.json"], {}, "neither one ONNX file nor both"),
        ([{"symbol": "model-symbol.json"}], {}, "neither one ONNX file nor both"),
        (["a.onnx", "a.onnx"], {}, "2 models named a"),
        ([{"file": "a.onnx", "input": [1]}], {}, "Did you mean inputs"),
        ([{"file": "a.onnx", "name": "../x"}], {}, "not a valid directory name"),
        ([{"file": "a.onnx", "name": "$(id)"}], {}, "not a valid directory name"),
        ([{"file": "a.onnx", "tolerance": "nan"}], {}, "between 0 and 1"),
        ([], {"tvm_cross_glibc": "2.28"}, "toolchain's glibc 2.28 is newer than the board's 2.23"),
        ([], {"tvm_cross_glibc": 2.2}, "quotes"),
        ([], {"tvm_cross_glibc": "2.12"}, "2.17 to"),
        ([], {"tvm_cross_version": 0.19}, "quotes"),
        ([], {"tvm_cross_version": "0.4"}, '"0.27" or "0.19"'),
        ([], {"tvm_cross_cpu": "native"}, "board's CPU"),
        ([], {"boards_device": "gpu"}, "CPU only"),
    ],
)
def test_invalid_input_is_rejected(models, variables, pattern):
    with pytest.raises(ProvisioningError) as raised:
        create_plan(models, **variables)
    assert re.search(pattern, f"{raised.value.cause} {raised.value.remedy}")


def test_architecture_selects_toolchain():
    armhf = create_plan(["a.onnx"], {**FIREFLY, "arch": "armv7l"})
    assert "-target arm-linux-gnueabihf.2.17" in join_scripts(armhf.build)
    assert '"mfloat-abi": "hard"' in join_scripts(armhf.parts[0])
    assert Tvm().get_installation(armhf, "0.27.0", {"arch": "armv7l"}).requirements == ()
    assert '"mcpu": "cortex-a72"' in join_scripts(create_plan(["a.onnx"]).parts[0])


@pytest.mark.parametrize(("arch", "abi"), [("aarch64", "gnu"), ("armv7l", "gnueabihf"), ("x86_64", "gnu")])
def test_llvm_triple_has_abi_as_fourth_part(arch, abi):
    (model,) = create_plan(["a.onnx"], {**FIREFLY, "arch": arch}).parts
    assert f'"mtriple": "{arch}-unknown-linux-{abi}"' in join_scripts(model)


def test_plan_is_independent_of_board_glibc():
    assert create_plan(["a.onnx"], {**FIREFLY, "glibc": "2.36"}) == create_plan(["a.onnx"])


def test_adding_model_changes_no_other_build():
    one, two = (
        create_plan(["a.onnx"]),
        create_plan([{**MXNET, "inputs": [1, 3]}, {"file": "a.onnx", "tolerance": 0.1}]),
    )
    assert (one.build, one.parts[0]) == (two.build, two.parts[1])


@pytest.mark.parametrize(
    ("variables", "llvm", "ref"),
    [({"tvm_cross_version": "0.19"}, "18", "v0.19.0"), ({"tvm_cross_from_source": "yes"}, "20", "v0.27.0")],
)
def test_source_compiler_is_shared_by_all_boards(variables, llvm, ref):
    (model,) = create_plan(["a.onnx"], **variables).parts
    (compiler,) = model.dependencies
    assert (compiler.for_host, compiler.class_fields, compiler.sources[0].ref) == (True, (), ref)
    assert f"llvmdev={llvm}" in compiler.host_tools
    assert not any(package.startswith("apache-tvm=") for package in model.python_packages)


@pytest.mark.parametrize(
    ("version", "file", "line"),
    [
        ("0.19", "_ffi/libinfo.py", '__version__ = "0.19.0"'),
        ("0.27", "libinfo.py", '    __version__ = "0.27.0"'),
    ],
)
def test_version_check_reads_upstream_version_file(tmp_path, version, file, line):
    path = tmp_path / "tvm/python/tvm" / file
    path.parent.mkdir(parents=True)
    path.write_text(line + "\n")
    check = (
        create_plan(tvm_cross_version=version, tvm_cross_from_source=True).parts[0].dependencies[0].steps[0]
    )
    assert re.search(
        check.output_checks[0][0], subprocess.check_output(["bash", "-c", check.script], text=True)
    )
