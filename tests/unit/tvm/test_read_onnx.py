"""The script that reads an ONNX model, with the real onnx and onnxruntime."""

import hashlib
import json
import shutil
import subprocess

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.system.diagnosis.diagnose import diagnose_text
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.tvm.compiler import SUPPORT_DIRECTORY

from tests.unit.tvm.examples import ONNX_PACKAGES, ensure_onnx_examples, ensure_python


def read_model(directory, name, inputs):
    shutil.copy(ensure_onnx_examples() / f"{name}.onnx", directory / "source.onnx")
    (directory / SUPPORT_DIRECTORY.name).symlink_to(SUPPORT_DIRECTORY)
    script = [ensure_python(*ONNX_PACKAGES), "-Bm", f"{SUPPORT_DIRECTORY.name}.read_onnx"]
    model_json = json.dumps({"name": name, "inputs": inputs})
    return subprocess.run([*script, model_json, "out"], cwd=directory, capture_output=True, text=True)


def test_description_has_fixed_shapes(tmp_path):
    assert read_model(tmp_path, "digits", {"": [2, 3, 16, 16]}).returncode == 0
    description = json.loads((tmp_path / "out/model.json").read_text())
    assert description["source_sha256"] == hashlib.sha256((tmp_path / "source.onnx").read_bytes()).hexdigest()
    assert description["inputs"] == [{"name": "image", "shape": [2, 3, 16, 16], "dtype": "float32"}]
    assert description["outputs"][0]["shape"] == [2, 10]
    assert (tmp_path / "out/reference/output0.bin").stat().st_size == 2 * 10 * 4


@pytest.mark.parametrize(
    ("name", "inputs", "fragment"),
    [
        ("digits", {}, "'image' of digits has the shape ['batch', 3, 16, 16], so a shape is missing"),
        ("digits", {"image": [1, 16, 16, 3]}, "which [1, 16, 16, 3] contradicts"),
        (
            "digits",
            {"data": [1, 3, 16, 16]},
            "no input 'data'. Under inputs, give shapes by these names: image",
        ),
        ("digits", {"": [10**8, 3, 16, 16]}, "has over 268435456 values"),
        ("mixed", {"": [5]}, "mixed has several inputs"),
        ("corrupt", {}, "corrupt is corrupt or no ONNX model"),
        ("invented", {}, "Frobnicate"),
    ],
)
def test_diagnosis_names_model_error(tmp_path, name, inputs, fragment):
    process = read_model(tmp_path, name, inputs)
    assert process.returncode == 1
    assert fragment in diagnose_text(process.stderr).line
