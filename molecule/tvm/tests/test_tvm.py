"""A small network, compiled on this machine and run on an arm64 RK3399."""

import re

import pytest

from tests.unit.tvm.examples import (
    BUILD_PROGRAM,
    EXAMPLES_DIRECTORY,
    PREFIX,
    VENV,
    copy_to_board,
    ensure_onnx_examples,
    provision_models,
    read_floats,
)

INFERENCE_SCRIPT = """
import edgelab_tvm, numpy
model, image = edgelab_tvm.load("digits"), numpy.fromfile("/tmp/image.bin", "float32")
try:
    model.run([image])
except ValueError as error:
    print(error)
print(*model.run([image.reshape(1, 3, 16, 16)])[0][0])
import sys; sys.path.append("/opt/edgelab/models/loader.zip")
from edgelab_models import load_model
print(*load_model("digits").run(image=image.reshape(1, 3, 16, 16).tolist())[0][0])
"""


@pytest.fixture(scope="module")
def examples():
    return ensure_onnx_examples()


@pytest.fixture(scope="module")
def expected_scores(examples):
    """onnxruntime's output, for an input other than the smoke test's."""
    return pytest.approx(read_floats(examples / "scores.bin"), abs=1e-3)


@pytest.fixture(scope="module")
def run(lab, examples):
    copy_to_board(lab["firefly"], examples / "image.bin", EXAMPLES_DIRECTORY / "infer.cc")
    return provision_models(lab, [{"file": examples / "digits.onnx", "inputs": "1x3x16x16"}])


@pytest.fixture(scope="module")
def student(run, ssh):
    student = ssh("firefly", "student")
    student.check_output(BUILD_PROGRAM)
    return student


def run_cxx_program(student):
    return list(map(float, student.check_output(f"./a.out {PREFIX}/models/digits /tmp/image.bin").split()))


def test_controller_builds_and_board_runs_smoke_test(run):
    assert run.rc == 0
    assert len(re.findall(r"where: +the controller", run.output)) == 2
    assert re.search(r"firefly .*tvm 0\.27\.0.*1 model", run.output)


def test_python_output_matches_onnxruntime(student, expected_scores):
    output = student.check_output(f"{VENV}/bin/python -c %s", INFERENCE_SCRIPT)
    error_message, scores, loader_scores = output.splitlines()
    assert error_message == "image has to have the shape [1, 3, 16, 16], not [768]."
    assert list(map(float, scores.split())) == expected_scores
    assert loader_scores == scores


def test_cxx_output_matches_onnxruntime(student, expected_scores):
    assert run_cxx_program(student) == expected_scores


def test_cxx_program_reports_model_load_error(student):
    student.check_output(
        f"mkdir broken && cp {PREFIX}/models/digits/inputs.txt broken && date > broken/model.so"
    )
    failed_run = student.run("./a.out broken /tmp/image.bin")
    assert failed_run.rc == 1
    assert "broken/model.so" in failed_run.stdout


def test_libraries_require_only_old_glibc(student):
    files = f"{PREFIX}/lib/libtvm_runtime.so {PREFIX}/models/digits/model.so"
    readelf_output = student.check_output(f"readelf --file-header --dynamic --version-info {files}")
    assert re.findall(r"Machine: +(.*)", readelf_output) == ["AArch64"] * 2
    assert set(re.findall(r"Name: (\w+_[\d.]+)", readelf_output)) == {"GLIBC_2.17"}
    assert set(re.findall(r"NEEDED.*\[(\w+)", readelf_output)) <= {"libc", "libm", "libdl", "libpthread"}


def test_unsupported_operator_is_reported_and_previous_model_is_kept(lab, student, examples, expected_scores):
    failed_run = provision_models(lab, [{"name": "digits", "file": examples / "determinant.onnx"}])
    assert failed_run.rc != 0
    assert re.search(r"TVM cannot compile digits: .*\bDet\b", " ".join(failed_run.output.split()))
    assert "Build tvm 0.27.0 runtime" not in failed_run.output
    assert run_cxx_program(student) == expected_scores
