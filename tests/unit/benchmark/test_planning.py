import contextlib
import hashlib
import random
from pathlib import Path

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.core.errors import ProvisioningError
from ansible_collections.edgelab.boards.plugins.plugin_utils.workflows.benchmark.built_in import (
    write_built_in_model,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.workflows.benchmark.detection import (
    get_detection_shapes,
    read_labels,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.workflows.benchmark.model import Model
from ansible_collections.edgelab.boards.plugins.plugin_utils.workflows.benchmark.request import (
    ENGINES,
    read_model,
)

from tests.unit.benchmark.local_board import create_plan
from tests.unit.benchmark.onnx_files import STRING, write_onnx


@pytest.fixture(autouse=True)
def model_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_built_in_model(tmp_path / "export")
    original = write_onnx(Path("dynamic.onnx")).read_bytes()
    write_onnx(Path("fixed.onnx"), ("batch", 4))
    write_onnx(Path("text.onnx"), element_type=STRING)
    write_onnx(Path("traversal.onnx"), weights_file="../secret")
    write_onnx(Path("split.onnx"), weights_file="split.data")
    contents = {
        "short.onnx": original[:-20],
        "empty.onnx": b"",
        "page.onnx": b"<!DOCTYPE html><html>Sign in</html>",
        "lfs.onnx": b"version https://git-lfs.github.com/spec/v1\n",
        "alone.pdmodel": Path("export/built-in.pdmodel").read_bytes(),
        "truncated.pdmodel": Path("export/built-in.pdmodel").read_bytes(),
        "truncated.pdiparams": Path("export/built-in.pdiparams").read_bytes()[:-1],
        "other.json": b'{"program": []}',
        "net.nb": b"\2\0",
        "kite.jpg": b"\xff\xd8\xff\xe0",
    }
    for name, content in contents.items():
        Path(name).write_bytes(content)


def summarize_rows(planned):
    return [(row.model, row.stack, row.device, row.reason) for row in planned.rows]


def create_tvm_variant(source, shape):
    checksum = hashlib.sha256(Path(source).read_bytes()).hexdigest()
    inputs = [{"name": "x", "shape": shape, "dtype": "float32"}]
    return {"name": "net", "source_sha256": checksum, "inputs": inputs}


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"model": "absent.onnx"}, "'absent.onnx'.* is not a file on the controller"),
        ({"model": "short.onnx"}, "short.onnx cannot be read as a model: it is truncated"),
        ({"model": "empty.onnx"}, "empty.onnx cannot be read as a model: it is empty"),
        ({"model": "page.onnx"}, "page.onnx cannot be read as a model: it is in another format"),
        ({"model": "other.json"}, "other.json cannot be read as a model: it is in another format"),
        ({"model": "lfs.onnx"}, "lfs.onnx is only a Git LFS pointer"),
        ({"model": "text.onnx"}, "input x of .*text.onnx is not a numeric tensor"),
        ({"model": "traversal.onnx"}, "outside its directory"),
        ({"model": "split.onnx"}, "has weights in split.data, which is missing"),
        ({"model": "alone.pdmodel"}, "weights of .*alone.pdmodel are missing. Put alone.pdiparams"),
        ({"model": "truncated.pdmodel"}, "truncated.pdiparams is truncated"),
        ({"model": "./kite.jpg"}, "kite.jpg is not named like a model"),
        ({"model": "resnet"}, "No model named resnet is installed"),
        (
            {"model": "export", "stacks": ["onnxruntime"]},
            "No stack on this board loads export/.*Add paddle or",
        ),
        ({"model": "net.nb"}, "net.nb declares no input shapes"),
        ({"model": "dynamic.onnx"}, r"dynamic.onnx has inputs with a dynamic shape: x \(\?x\?\)"),
        ({"model": "fixed.onnx", "shapes": "1x5"}, r"input x of fixed.onnx takes \?x4, not 1x5"),
        ({"model": "fixed.onnx", "shapes": "4"}, r"takes \?x4, not 4"),
        ({"model": "fixed.onnx", "shapes": "image=1x4"}, "no input named image. Its inputs are: x"),
        ({"model": "dynamic.onnx", "shapes": "-1x4"}, "benchmark_shapes .* not a positive integer"),
        ({"model": "dynamic.onnx", "shapes": "99999x99999"}, "has more than .* input values"),
        ({"model": "dynamic.onnx", "inputs": "kite.jpg"}, "kite.jpg is not a file of named arrays"),
        ({"model": "fixed.onnx", "picture": "kite.jpg"}, "fixed.onnx is not a YOLOv3"),
        ({"model": "fixed.onnx", "picture": "page.onnx"}, "page.onnx is not a JPEG"),
        ({"picture": "kite.jpg"}, "Name it in benchmark_model"),
        ({"devices": "cpu,tensorrt16"}, "Did you mean tensorrt_fp16"),
        ({"benchmark_modle": "fixed.onnx"}, "Did you mean benchmark_model"),
        ({"threshold": 50}, "not a number from 0 to 1"),
    ],
)
def test_invalid_input_error_names_file_and_cause(variables, message):
    with pytest.raises(ProvisioningError, match=message):
        create_plan(**{"stacks": ENGINES, **variables})


@pytest.mark.parametrize("value", ["2x8", "2, 8", "[2,8]", (2, 8), "x=2x8", "x = 2,8", {"x": [2, 8]}])
def test_shapes_accept_several_notations(value):
    assert create_plan(model="dynamic.onnx", shapes=value).rows[0].job["inputs"][0]["shape"] == [2, 8]


@pytest.mark.parametrize("name", ["dynamic.onnx", "export/built-in.pdmodel"])
def test_corrupt_model_is_read_or_raises_provisioning_error(name):
    rng, path = random.Random(1), Path(name)
    original = path.read_bytes()
    assert read_model(path).inputs
    for _ in range(300):
        corrupted = bytearray(original[: rng.choice([len(original), rng.randrange(1, len(original))])])
        corrupted[rng.randrange(len(corrupted))] = rng.randrange(256)
        path.write_bytes(corrupted)
        with contextlib.suppress(ProvisioningError):
            assert read_model(path).files


def test_default_plan_has_built_in_and_installed_models():
    lite = [{"name": "listed", "path": "/listed.nb"}, {"name": "unlisted", "path": "/unlisted.nb"}]
    tvm, sources = [create_tvm_variant("dynamic.onnx", [1, 4])], {"listed": "export/built-in.pdmodel"}
    planned = create_plan(
        ENGINES, tvm, lite, "No GPU.", devices="cpu,tensorrt_fp16", paddle_lite_models=sources
    )
    *other_rows, last_row = summarize_rows(planned)
    assert other_rows == [
        ("built-in", "onnxruntime", "cpu", None),
        ("built-in", "onnxruntime", "tensorrt_fp16", "No GPU."),
        ("built-in", "paddle", "cpu", None),
        ("built-in", "paddle", "tensorrt_fp16", "No GPU."),
        ("built-in", "paddle_lite", "cpu", None),
        ("built-in", "tensorrt", "tensorrt_fp16", "No GPU."),
        ("net", "tvm", "cpu", None),
        ("listed.nb", "paddle_lite", "cpu", None),
    ]
    assert planned.rows[-2].job["inputs"][0]["shape"] == [1, 3, 224, 224]
    assert last_row[3].startswith("unlisted.nb declares no input shapes.")


def test_tvm_is_planned_only_for_same_file_and_shapes():
    stacks, tvm = ("onnxruntime", "tvm"), [create_tvm_variant("dynamic.onnx", [1, 4])]
    first, second = (row.job for row in create_plan(stacks, tvm, model="dynamic.onnx", devices="cpu").rows)
    assert (second["engine"], second["inputs"], second["reference"]) == (
        "tvm",
        first["inputs"],
        first["reference"],
    )
    assert (
        "other input shapes" in create_plan(stacks, tvm, model="dynamic.onnx", shapes="1x5").rows[-1].reason
    )
    assert {row.stack for row in create_plan(stacks, tvm, model="fixed.onnx").rows} == {"onnxruntime"}


def create_yolo_model(class_count, **shapes):
    inputs = [{"name": name, "shape": shape} for name, shape in shapes.items()]
    return Model("yolo", inputs, {}, {"model": "export/model"}, class_count)


def test_dynamic_image_size_defaults_to_608():
    model = create_yolo_model(80, im_shape=[-1, 2], image=[-1, 3, -1, -1], scale_factor=[-1, 2])
    assert get_detection_shapes(model, {}) == {"image": [1, 3, 608, 608]}
    assert get_detection_shapes(model, {"": [1, 3, 320, 320]}) == {"image": [1, 3, 320, 320]}
    with pytest.raises(ProvisioningError, match="not a YOLOv3"):
        get_detection_shapes(create_yolo_model(80, image=[1, 3, 640, 640], scale_factor=[1, 2]), {})


def test_coco_labels_require_matching_class_count():
    assert read_labels(create_yolo_model(80), None)[33] == "kite"
    assert read_labels(create_yolo_model(20), None) == []
    Path("export/infer_cfg.yml").write_text("label_list:\n- yes\n- no\n")
    assert read_labels(create_yolo_model(80), None) == ["yes", "no"]
    Path("names.txt").write_bytes(b"\xef\xbb\xbfred fox\r\ncat\r\n")
    assert read_labels(create_yolo_model(80), Path("names.txt")) == ["red fox", "cat"]
