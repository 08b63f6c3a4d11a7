import subprocess
import sys

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.resources.tensorrt.bindings import (
    repair_bindings,
)
from rig.fakes.tensorrt import write_files

INIT_TEMPLATE = (
    "from .tensorrt import *\n\ndef nptype(kind):\n    import numpy as np\n    return {bool: np.%s}[kind]\n"
)
NUMPY_1_24 = {"numpy.py": "bool_ = 'a boolean'\n"}


def create_bindings(name):
    return {"tensorrt/__init__.py": INIT_TEMPLATE % name, "tensorrt/tensorrt.py": "bool = 4\n"}


def run_nptype(packages):
    script = "import tensorrt; print(tensorrt.nptype(tensorrt.bool))"
    result = subprocess.run(
        [sys.executable, "-B", "-c", script], cwd=packages, capture_output=True, text=True
    )
    return result.stdout + result.stderr


@pytest.mark.parametrize("owner", ["system", "venv"])
def test_repair_bindings_fixes_nptype_without_numpy_bool(tmp_path, owner):
    venv = tmp_path / "venv"
    write_files(venv, NUMPY_1_24)
    write_files(tmp_path / owner, create_bindings("bool"))
    if owner == "system":
        (venv / "tensorrt").symlink_to(tmp_path / "system/tensorrt")
    assert "has no attribute 'bool'" in run_nptype(venv)
    repair_bindings(str(venv))
    assert run_nptype(venv) == "a boolean\n"
    assert owner == "venv" or (tmp_path / "system/tensorrt/__init__.py").read_text() == INIT_TEMPLATE % "bool"


def test_repair_bindings_skips_fixed_or_missing_bindings(tmp_path):
    repair_bindings(str(tmp_path))
    assert not any(tmp_path.iterdir())
    write_files(tmp_path / "system", create_bindings("bool_"))
    (tmp_path / "tensorrt").symlink_to(tmp_path / "system/tensorrt")
    repair_bindings(str(tmp_path))
    assert (tmp_path / "tensorrt").is_symlink()
