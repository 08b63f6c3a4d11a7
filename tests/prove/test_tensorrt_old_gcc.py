"""The header patch with JetPack 4's gcc 7.5, whose options and diagnostics differ from later ones."""

import pytest

from tests.unit.tensorrt import shapes
from tools.conda import ensure_conda_prefix


@pytest.fixture(scope="module")
def cxx():
    return ensure_conda_prefix("gcc-7.5", ["gxx_linux-64=7.5"]) / "bin/x86_64-conda-linux-gnu-g++"


def test_patch_handles_every_shape(tmp_path, cxx):
    shapes.check_every_shape(tmp_path, cxx, b"\r\n")


@pytest.mark.parametrize("seed", range(100, 140))
def test_patch_handles_generated_headers(tmp_path, cxx, seed):
    shapes.check_patch(tmp_path, *shapes.generate_headers(seed), cxx)
