"""Six boards and a build host, with real TVM. The boards are x86-64, since only the counting is tested."""

import re
from pathlib import Path

import pytest
from rig.lab import Lab

from tests.unit.tvm.examples import PREFIX, VENV, ensure_onnx_examples, provision_models

BOARDS = [f"firefly-{number}" for number in range(1, 7)]


@pytest.fixture(scope="module")
def lab():
    with Lab(Path(__file__).with_name("tvm") / "fleet.yml") as lab:
        yield lab


def list_models(digits="digits.onnx"):
    examples = ensure_onnx_examples()
    return [{"name": "digits", "file": examples / digits, "inputs": [1, 3, 16, 16]}, examples / "mixed.onnx"]


def list_builds(run):
    return sorted(re.findall(r"Build tvm \S+ (.*) \(cpu\)", run.output))


def get_checksums(lab, name):
    return {lab[board].run(f"sha256sum {PREFIX}/models/{name}/model.so").stdout for board in BOARDS}


@pytest.fixture(scope="module")
def first_run(lab):
    run = provision_models(lab, list_models(), limit="boards")
    assert run.rc == 0
    return run


def test_six_boards_share_runtime_and_model_builds(lab, first_run):
    assert list_builds(first_run) == ["model digits", "model mixed", "runtime"]
    assert re.findall(r"where: +([\w ]+),", first_run.output) == ["the controller"] * 3
    assert len(get_checksums(lab, "digits")) == 1


def test_changing_model_rebuilds_only_that_model(lab, first_run):
    digits, mixed = get_checksums(lab, "digits"), get_checksums(lab, "mixed")
    run = provision_models(lab, list_models("retrained.onnx"), limit="boards")
    assert (run.rc, list_builds(run)) == (0, ["model digits"])
    assert get_checksums(lab, "mixed") == mixed
    assert len(get_checksums(lab, "digits") - digits) == 1 == len(get_checksums(lab, "digits"))
    second_run = provision_models(lab, list_models("retrained.onnx"), limit="firefly-1")
    assert (second_run.rc, list_builds(second_run), second_run.recap["firefly-1"]["changed"]) == (0, [], 0)


def test_output_beyond_tolerance_is_not_deployed(lab, first_run):
    before = lab["firefly-1"].run(f"readlink {VENV}").stdout
    strict = {**list_models()[0], "tolerance": "1e-12"}
    run = provision_models(lab, [strict], limit="firefly-1")
    assert run.rc != 0
    assert "of digits differs from the host's by" in " ".join(run.output.split())
    assert lab["firefly-1"].run(f"readlink {VENV}").stdout == before


def test_build_host_compiles_self_test_without_models(lab, first_run):
    run = provision_models(lab, [], limit="firefly-1,workstation")
    assert (run.rc, list_builds(run)) == (0, ["model selftest"])
    assert re.search(r"where: +workstation,", run.output)
    listing = lab["firefly-1"].run(f"{VENV}/bin/python -c 'import edgelab_tvm; print(edgelab_tvm.names())'")
    assert listing.stdout == "[]\n"
