"""The small built-in network: four convolutions with ReLUs, with the same weights in ONNX and for Paddle."""

import random
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ....module_utils.operations.benchmark.types import ModelVariant
from ...core.protobuf import encode_message
from ...stacks.paddle import model_format
from .model import DeclaredInput, Model
from .onnx_model import FLOAT

MODEL_NAME = "built-in"
INPUT_SHAPE = (1, 3, 224, 224)
CHANNELS = (16, 32, 64, 64)
# Old enough for TensorRT 5's parser.
IR_VERSION, OPSET = 3, 8
# AttributeProto.INTS.
INTS_TYPE = 7


class Layer(NamedTuple):
    source: str
    kernel: str
    convolved: str
    result: str
    kernel_shape: tuple[int, ...]
    result_shape: tuple[int, ...]
    weights: bytes


def write_built_in_model(directory: Path) -> Model:
    layers = list(_generate_layers())
    weights = b"".join(model_format.encode_weights(layer.kernel_shape, layer.weights) for layer in layers)
    contents = {
        "built-in.onnx": _encode_onnx_model(layers),
        "built-in.pdmodel": _encode_paddle_program(layers),
        "built-in.pdiparams": weights,
    }
    directory.mkdir(parents=True, exist_ok=True)
    for name, content in contents.items():
        (directory / name).write_bytes(content)
    variants: dict[str, ModelVariant] = {
        "onnx": {"path": "built-in.onnx", "outputs": [layers[-1].result]},
        "paddle": {"path": "built-in.pdmodel", "weights": "built-in.pdiparams"},
    }
    inputs = [DeclaredInput(name="image", dtype="float32", shape=list(INPUT_SHAPE))]
    return Model(MODEL_NAME, inputs, variants, {name: str(directory / name) for name in contents})


def _generate_layers() -> Iterator[Layer]:
    rng = random.Random(0)
    source, (_, input_channels, image_size, _) = "image", INPUT_SHAPE
    for index, channels in enumerate(CHANNELS):
        # This limit keeps the values of every layer near 1.
        limit, weight_count = (6 / (input_channels * 9)) ** 0.5, channels * input_channels * 9
        weights = struct.pack(f"<{weight_count}f", *(rng.uniform(-limit, limit) for _ in range(weight_count)))
        image_size //= 2
        names = source, f"kernel{index}", f"convolved{index}", f"features{index}"
        yield Layer(*names, (channels, input_channels, 3, 3), (1, channels, image_size, image_size), weights)
        source, input_channels = names[-1], channels


def _encode_onnx_model(layers: list[Layer]) -> bytes:
    def encode_value_info(name: str, shape: tuple[int, ...]) -> bytes:
        dimensions = encode_message({1: [encode_message({1: [size]}) for size in shape]})
        tensor_type = encode_message({1: [FLOAT], 2: [dimensions]})
        return encode_message({1: [name], 2: [encode_message({1: [tensor_type]})]})

    window = {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1], "strides": [2, 2]}
    attributes = [encode_message({1: [name], 8: sizes, 20: [INTS_TYPE]}) for name, sizes in window.items()]
    nodes, kernels, inputs = [], [], [encode_value_info("image", INPUT_SHAPE)]
    for layer in layers:
        convolution = {1: [layer.source, layer.kernel], 2: [layer.convolved], 4: ["Conv"]}
        nodes.append(encode_message({**convolution, 5: attributes}))
        nodes.append(encode_message({1: [layer.convolved], 2: [layer.result], 4: ["Relu"]}))
        kernel = encode_message({1: layer.kernel_shape, 2: [FLOAT], 8: [layer.kernel], 9: [layer.weights]})
        kernels.append(kernel)
        inputs.append(encode_value_info(layer.kernel, layer.kernel_shape))
    output = encode_value_info(layers[-1].result, layers[-1].result_shape)
    graph = encode_message({1: nodes, 2: [MODEL_NAME], 5: kernels, 11: inputs, 12: [output]})
    return encode_message({1: [IR_VERSION], 7: [graph], 8: [encode_message({2: [OPSET]})]})


def _encode_paddle_program(layers: list[Layer]) -> bytes:
    variables, operators = [model_format.encode_tensor("image", INPUT_SHAPE)], []
    for layer in layers:
        variables += [
            model_format.encode_tensor(layer.kernel, layer.kernel_shape, is_weight=True),
            model_format.encode_tensor(layer.convolved, layer.result_shape),
            model_format.encode_tensor(layer.result, layer.result_shape),
        ]
        operators += [
            model_format.encode_convolution(layer.source, layer.kernel, layer.convolved, padding=1, stride=2),
            model_format.encode_operator("relu", {"X": layer.convolved}, {"Out": layer.result}, {}),
        ]
    return model_format.encode_program(variables, operators, "image", layers[-1].result)
