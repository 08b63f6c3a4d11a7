import struct
import subprocess
from pathlib import Path

import pytest

from plugins.module_utils.core.errors import ProvisioningError
from plugins.plugin_utils.settings.settings import Settings
from plugins.plugin_utils.workflows.delivery.engine_builds import create_engine_request, describe_model
from plugins.plugin_utils.workflows.delivery.generated import create_loader
from plugins.plugin_utils.workflows.delivery.model_sources import ensure_model_sources, validate_model_version
from tests.unit.benchmark.local_board import ensure_venv_python
from tests.unit.benchmark.onnx_files import write_onnx

GPU = {"parts": ["p3767-0000"], "memory_gb": 16, "tensorrt": "10.3.0.30", "cuda": "12.6.11"}
# onnxruntime's TensorRT provider as its source describes the cache: named after the model's path as given.
FAKE_PROVIDER = """
import json, os, sys, zlib, onnxruntime
sys.path.append("loader.zip")
sys.path[-1] = os.path.abspath(sys.path[-1])
from edgelab_models.plugin_utils.workflows.benchmark.on_board import onnxruntime_engine
from edgelab_models.plugin_utils.workflows.delivery.on_board import build, check
def create_session(path, options, providers, provider_options, create=onnxruntime.InferenceSession):
    if provider_options[0]:
        engine = "%s/%d.engine" % (provider_options[0]["trt_engine_cache_path"], zlib.crc32(path.encode()))
        os.path.exists(engine) or open(engine, "w").close()
    session = create(path, options)
    session.get_providers = lambda: providers
    return session
onnxruntime.InferenceSession = create_session
onnxruntime.get_available_providers = lambda: ["TensorrtExecutionProvider", "CPUExecutionProvider"]
onnxruntime_engine.list_profiled_devices = lambda events, device: [device]
"""


def create_stacks(version="1.16.3", **devices):
    return {
        name: {"version": version, "wheels": [], "proof": {"argument": {"device": device}}}
        for name, device in devices.items()
    }


@pytest.fixture
def parse_model(board, new_run):
    def parse(factor=2, operator="Mul", weight_type=1, **fields):
        new_run()
        model = write_onnx(Path("m.onnx"), operator=operator, weights_file="m.data")
        # A TensorProto's dims and data_type.
        model.write_bytes(model.read_bytes().replace(b"\x08\x01\x10\x01", bytes([8, 1, 16, weight_type])))
        Path("m.data").write_bytes(struct.pack("<f", factor))
        models = {"m": {"path": "m.onnx", "shapes": "1x2", **fields}}
        return ensure_model_sources("board", Settings({"boards_store": "store", "boards_models": models}))[
            "m"
        ]

    return parse


@pytest.mark.parametrize(
    ("stacks", "expected"),
    [
        (create_stacks(onnxruntime="tensorrt", tensorrt="tensorrt"), ("onnxruntime", "tensorrt_fp32")),
        (create_stacks("1.0.0", onnxruntime="tensorrt", tensorrt="tensorrt"), ("tensorrt", "tensorrt_fp32")),
        (create_stacks("1.0.0", onnxruntime="tensorrt"), ("onnxruntime", "cuda")),
        (create_stacks(onnxruntime="cpu", tensorrt="cpu"), ("onnxruntime", "cpu")),
    ],
)
def test_selects_runtime(parse_model, stacks, expected):
    description = describe_model(parse_model(), stacks)
    assert (description["runtime"], description["device"]) == expected


def test_engine_key_covers_weights_options_and_gpu(parse_model):
    def compute_key(gpu=GPU, **fields):
        options, stacks = parse_model(**fields), create_stacks(onnxruntime="tensorrt")
        arguments = describe_model(options, stacks), [options["source"]], stacks["onnxruntime"]
        return create_engine_request("m", *arguments, gpu, {"arch": "aarch64", "module": "Orin"}).key

    keys = [compute_key(), compute_key(factor=3), compute_key(precision="fp16"), compute_key(shapes=[2, 2])]
    keys += [compute_key(GPU | {name: "other"}) for name in GPU]
    assert len(set(keys)) == len(keys)
    assert compute_key(tolerance=0.5) == keys[0]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, 0.01),
        ({"precision": "fp16"}, 0.05),
        ({"weight_type": 10}, 0.05),
        ({"operator": "DynamicQuantizeLinear", "precision": "fp16"}, 0.1),
        ({"weight_type": 10, "tolerance": 0.001}, 0.001),
    ],
)
def test_default_tolerance_follows_lowest_precision(parse_model, fields, expected):
    assert parse_model(**fields)["tolerance"] == expected


@pytest.mark.parametrize(
    ("opset", "ir_version", "remedy"), [(17, 8, "opset_version=15"), (15, 10, "model.ir_version = 8")]
)
def test_rejects_newer_model_with_export_setting(parse_model, opset, ir_version, remedy):
    options = parse_model()
    assert (options["opset"], options["ir_version"]) == (9, 4)
    validate_model_version("m", options | {"opset": 15, "ir_version": 8}, "1.10.0")
    with pytest.raises(ProvisioningError, match=remedy):
        validate_model_version("m", options | {"opset": opset, "ir_version": ir_version}, "1.10.0")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"shapes": None}, "in boards_models.m.shapes, like x=1x1"),
        ({"precision": "int8"}, "fp32, fp16"),
        ({"path": "m.data"}, "is not an ONNX model"),
    ],
)
def test_rejects_invalid_model(parse_model, fields, message):
    with pytest.raises(ProvisioningError, match=message):
        parse_model(**fields)


def test_onnxruntime_cache_survives_move_and_a_miss_fails_check(board):
    python = ensure_venv_python("3.6", ["onnxruntime==1.10.0", "pillow"])
    Path("loader.zip").write_bytes(create_loader())
    Path("built/engine").mkdir(parents=True)
    write_onnx(Path("built/model.onnx"))
    Path("built/model.json").write_text(
        '{"runtime": "onnxruntime", "device": "tensorrt_fp32", "outputs": ["y"], "tolerance": 0.01,'
        ' "inputs": [{"name": "x", "dtype": "float32", "shape": [1, 2]}]}'
    )

    def run_script(script):
        command = [
            python,
            "-c",
            f"{FAKE_PROVIDER}\nos.mkdir(str(os.getpid())); os.chdir(str(os.getpid()))\n{script}",
        ]
        return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout

    run_script(
        "build.main(open('../built/model.json').read(), '../built', os.path.abspath('../built/engine'))"
    )
    Path("built").rename("delivered")
    assert '"device": "tensorrt"' in run_script("check.main('../delivered')")
    next(Path("delivered/engine").iterdir()).rename("delivered/engine/other.engine")
    assert "built another engine" in run_script("check.main('../delivered')")
