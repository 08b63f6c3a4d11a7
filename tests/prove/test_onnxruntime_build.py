"""Real onnxruntime, from Debian's source package: built on one board, and used on another."""

from pathlib import Path

import pytest
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.catalog import RECIPES
from rig.lab import Lab

from tools.debian import ensure_debian_source

DATA_DIRECTORY = Path(__file__).with_name("onnxruntime")
VENV = "/opt/edgelab/venv"
# Writes the smoke test's network with weights of one, so that each feature is the sum of 27 inputs and a bias.
WRITE_MODEL = """
import numpy, smoke_test
model = smoke_test.encode_network(numpy.ones((4, 3, 3, 3), "<f4"), numpy.arange(4, dtype="<f4"))
open("model.onnx", "wb").write(model)
"""
INFER = """
import numpy, onnxruntime
(features,) = onnxruntime.InferenceSession("model.onnx").run(None, {"image": numpy.full((1, 3, 8, 8), 2, "<f4")})
print(onnxruntime.__version__, *(f"{value:g}" for value in features[0, :, 0, 0]))
"""
EXPECTED = "1.21.0 54 55 56 57"


@pytest.fixture(scope="module")
def variables():
    return {"ort_build_source": ensure_debian_source("onnxruntime", "trixie")}


@pytest.fixture(scope="module")
def lab():
    with Lab(DATA_DIRECTORY / "hosts.yml") as lab:
        yield lab


@pytest.fixture(scope="module")
def run(lab, variables):
    run = lab.playbook(extra_vars=variables, timeout=4 * 3600)
    assert run.rc == 0
    return run


@pytest.fixture(scope="module")
def run_as_student(lab, run):
    """Runs a command as the student of the board that built nothing, in a home directory with the model."""

    def run_command(script, stdin=""):
        lab["second"].run("cat > /tmp/student.sh", stdin=script)
        return lab["second"].run("su -l student -c 'sh -e /tmp/student.sh'", stdin=stdin).stdout.strip()

    run_command("cat > smoke_test.py", RECIPES["onnxruntime"].smoke_test_path.read_text())
    run_command(f"{VENV}/bin/python", WRITE_MODEL)
    return run_command


def test_only_builder_compiles(lab, run):
    assert run.output.count("Build onnxruntime 1.21.0 (cpu) for builder, second") == 1
    assert lab["second"].run("dpkg -s libonnx-dev", check=False).returncode
    assert run.output.count("opset 22") == 2


def test_python_runs_inference_with_built_wheel(run_as_student):
    assert run_as_student(f"{VENV}/bin/python", INFER) == EXPECTED
    assert "-linux_x86_64" in run_as_student(f"cat {VENV}/lib/python3*/site-packages/onnxruntime-*/WHEEL")


def test_c_runs_inference_through_pkg_config(run_as_student):
    flags = (
        f"$(PKG_CONFIG_PATH={VENV}/opt/onnxruntime/lib/pkgconfig pkg-config --cflags --libs libonnxruntime)"
    )
    assert (
        run_as_student(f"cc -x c - {flags} && ./a.out", (DATA_DIRECTORY / "infer.c").read_text()) == EXPECTED
    )


def test_run_paths_exclude_build_tree(run_as_student):
    libraries = f"{VENV}/opt/onnxruntime/lib/*.so {VENV}/lib/python3*/site-packages/onnxruntime/capi/*.so"
    dynamic = run_as_student(f"readelf -d {libraries}")
    assert "$ORIGIN" in dynamic
    assert "edgelab-build" not in dynamic


def test_second_run_changes_nothing(lab, run, variables):
    second_run = lab.playbook(extra_vars=variables)
    assert second_run.rc == 0
    assert [counts["changed"] for counts in second_run.recap.values()] == [0, 0]
