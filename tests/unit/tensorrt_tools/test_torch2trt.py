"""The recipe's steps and smoke test, on fakes that reproduce upstream's bugs. No engine here is real."""

import json
import random
import re
import subprocess
import zipfile

import pytest
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.torch2trt import recipe, torch2trt_fixes
from rig.fakes.tensorrt_tools import make_torch_wheel, pack_source_tree

from tests.unit.tensorrt_tools.machines import NANO, create_plan
from tools.conda import ensure_conda_prefix


@pytest.fixture
def install_torch2trt(harness, tarball, tmp_path):
    """Return a function that builds torch2trt, and returns the build's error or the smoke test's output."""
    packages, torch = tmp_path / "packages", make_torch_wheel(tmp_path, "1.10.0", "10.2")
    root = harness.use_tensorrt(tarball("8.6.1.6", "11.8"))
    harness.environment["PYTHONPATH"] = str(packages)

    def unpack_wheels(*wheels):
        for wheel in wheels:
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(packages)

    def run(edit=lambda script: script, plugins=False):
        unpack_wheels(torch, *root.glob("python/tensorrt-*cp39*"))
        variables = {
            "torch2trt_source": pack_source_tree(tmp_path, "torch2trt"),
            "torch2trt_plugins": plugins,
        }
        plan = create_plan("torch2trt", NANO, torch2trt_torch_wheel=torch, **variables)
        if error := harness.run_build(plan.build, edit):
            return error
        unpack_wheels(*(tmp_path / "out").iterdir())
        argument = recipe.Torch2trt().get_installation(plan, "0.4.0", NANO).smoke_test_argument
        return harness.run_command(
            harness.python, recipe.Torch2trt().smoke_test_path, json.dumps(argument), STANDIN_GPU="1"
        )[1]

    return run


def test_build_with_plugins_passes_the_smoke_test(install_torch2trt, tmp_path):
    assert json.loads(install_torch2trt(plugins=True)) == {"device": "tensorrt"}
    assert "Requires-Dist: torch" in next(tmp_path.glob("packages/torch2trt-*/METADATA")).read_text()
    assert next(tmp_path.glob("packages/torch2trt-*/top_level.txt")).read_text().split() == ["torch2trt"]


@pytest.mark.parametrize(
    ("fix", "error"),
    [
        ("export CPPFLAGS=", "NvInfer.h: No such file or directory"),
        ("export LDFLAGS=", "cannot find -lnvinfer"),
        ('("collections.Sequence",', "module 'collections' has no attribute 'Sequence'"),
        ('("stride and padding",', "incompatible function arguments. Invoked with: ([2, 2], [2, 2])"),
        ('("torchvision import",', "No module named 'torchvision'"),
    ],
)
def test_build_fails_without_each_fix(install_torch2trt, fix, error):
    assert error in install_torch2trt(
        lambda script: script.replace(fix, f"# {fix}"), plugins=fix.startswith("export")
    )


def test_smoke_test_detects_incorrect_output(install_torch2trt):
    corrupting_command = (
        "sed -i 's/lambda module: module/lambda module: abs/' torch2trt/torch2trt/converters/layers.py\n"
    )
    assert "differs from PyTorch's" in install_torch2trt(lambda script: corrupting_command + script)


@pytest.fixture
def repair_source(tmp_path):
    def run(text):
        path = tmp_path / "converters/layer.py"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode())
        torch2trt_fixes.repair(tmp_path)
        return path.read_bytes().decode()

    return run


@pytest.mark.parametrize(
    "text",
    [
        "if new:\n    import collections.abc as collections\nelse:\n    import collections\ncollections.Sequence\n",
        "import collections\ncollections.OrderedDict, collections.abc.Sequence  # collections.Sequence\n",
        "if isinstance(stride, int):\n    stride = (stride,) * 2\n",
        "if not isinstance(stride, (tuple, list)):\n    stride = (stride,) * 2\n",
        "if not isinstance(dim, tuple):\n    dim = (dim,)\n",
    ],
)
def test_repair_leaves_correct_source_unchanged(repair_source, text):
    assert repair_source(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "stride = stride if isinstance(stride, tuple) else (stride,) * 2\n",
        "if type(padding) is not tuple:\n    padding = (padding,) * 2\n",
        "from collections import OrderedDict, Sequence\n",
        "import collections as c\nc.Sequence\n",
    ],
)
def test_repair_rejects_an_unrecognized_form_of_a_bug(repair_source, text):
    with pytest.raises(SystemExit, match=r"no longer applies to .*layer\.py"):
        repair_source(text)


def test_repair_rejects_a_tree_without_converters(tmp_path):
    with pytest.raises(SystemExit, match="has no converters"):
        torch2trt_fixes.repair(tmp_path)


@pytest.mark.parametrize("seed", range(30))
def test_repaired_code_accepts_integers_lists_and_tuples(repair_source, seed):
    select_random = random.Random(seed).choice
    name, indent, space = (
        select_random(sorted(torch2trt_fixes.SIZES)),
        select_random(["  ", "    ", "\t"]),
        select_random(["", " "]),
    )
    lines = [
        select_random(["import collections", "from collections import Sequence", "# 步长"]),
        f"def convert({name}, count=2):",
        f"{indent}if not isinstance({name},{space}tuple):{space}",
        f"{indent * 2}{name} = ({name},{space}) * {select_random(['2', 'count'])}",
        f"{indent}return {name}",
    ]
    repaired = repair_source(select_random(["\n", "\r\n"]).join(lines) + select_random(["", "\n"]))
    exec(repaired, scope := {})
    assert [scope["convert"](value) for value in (2, [2, 2], (2, 2))] == [(2, 2)] * 3
    assert repair_source(repaired) == repaired


def test_fixes_run_on_python_3_6(tmp_path):
    pack_source_tree(tmp_path, "torch2trt")
    python = ensure_conda_prefix("python", ["python=3.6"]) / "bin/python"
    output = subprocess.check_output(
        [python, "-I", recipe.FIXES_PATH, tmp_path / "torch2trt/torch2trt"], text=True
    )
    assert re.findall(r"(\d) place\(s\) repaired", output) == ["1", "2", "1"]
