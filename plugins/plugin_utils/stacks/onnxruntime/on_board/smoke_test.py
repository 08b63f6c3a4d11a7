"""Runs a small ONNX network on the requested device, and checks its output and the provider that ran each node.

Runs on the board, with onnxruntime 1.0 or later on Python 3.6 or later.
"""

import json
import os
import sys
from typing import Any, List, Sequence, Tuple, Union

import numpy

# From 1.29 on, the official wheels would report to Microsoft.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

PROVIDERS = {
    "tensorrt": ["TensorrtExecutionProvider", "CUDAExecutionProvider"],
    "cuda": ["CUDAExecutionProvider"],
    "cpu": ["CPUExecutionProvider"],
}
FLOAT = 1


def encode_varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + encode_varint(number >> 7)


def encode_field(number: int, value: Union[int, str, bytes]) -> bytes:
    """Encode `value` as protobuf field `number`. The onnx package has no wheel for most boards."""
    if isinstance(value, int):
        return encode_varint(number << 3) + encode_varint(value)
    content = value.encode() if isinstance(value, str) else value
    return encode_varint(number << 3 | 2) + encode_varint(len(content)) + content


def encode_message(*fields: Tuple[int, Union[int, str, bytes]]) -> bytes:
    return b"".join(encode_field(number, value) for number, value in fields)


def encode_node(operator: str, inputs: Sequence[str], output: str) -> bytes:
    return encode_message(*((1, name) for name in inputs), (2, output), (3, output), (4, operator))


def encode_weights(name: str, array: Any) -> bytes:
    return encode_message(*((1, size) for size in array.shape), (2, FLOAT), (8, name), (9, array.tobytes()))


def encode_value_info(name: str, shape: Sequence[int]) -> bytes:
    dimensions = encode_message(*((1, encode_field(1, size)) for size in shape))
    return encode_message((1, name), (2, encode_field(1, encode_message((1, FLOAT), (2, dimensions)))))


def encode_network(kernel: Any, bias: Any) -> bytes:
    graph = encode_message(
        (1, encode_node("Conv", ["image", "kernel", "bias"], "convolved")),
        (1, encode_node("Relu", ["convolved"], "features")),
        (2, "smoke_test"),
        (5, encode_weights("kernel", kernel)),
        (5, encode_weights("bias", bias)),
        (11, encode_value_info("image", (1, 3, 8, 8))),
        (12, encode_value_info("features", (1, 4, 6, 6))),
    )
    ir_version, opset = 4, 9
    return encode_message((1, ir_version), (7, graph), (8, encode_field(2, opset)))


def compute_features(image: Any, kernel: Any, bias: Any) -> Any:
    taps = [(row, column) for row in range(3) for column in range(3)]
    convolved = sum(
        numpy.einsum("oc,nchw->nohw", kernel[:, :, y, x], image[:, :, y : y + 6, x : x + 6]) for y, x in taps
    )
    return numpy.maximum(convolved + bias.reshape(1, 4, 1, 1), 0)


def open_session(model: bytes, providers: List[str]) -> Any:
    options = onnxruntime.SessionOptions()
    options.enable_profiling = True
    try:
        session = onnxruntime.InferenceSession(model, options, providers=providers)
    except TypeError:  # 1.0 has no providers parameter
        session = onnxruntime.InferenceSession(model, options)
        session.set_providers(providers)
    if hasattr(session, "disable_fallback"):
        session.disable_fallback()
    return session


def main() -> None:
    device = json.loads(sys.argv[1])["device"]
    expected = PROVIDERS[device][0]
    available = onnxruntime.get_available_providers()
    if expected not in available:
        names = ", ".join(available)
        sys.exit(f"Error: Specified provider '{expected}' is not in available provider names: {names}")
    rng = numpy.random.RandomState(0)
    shapes = (1, 3, 8, 8), (4, 3, 3, 3), 4
    image, kernel, bias = (rng.uniform(-1, 1, shape).astype("<f4") for shape in shapes)
    session = open_session(encode_network(kernel, bias), PROVIDERS[device])
    (features,) = session.run(None, {"image": image})
    with open(session.end_profiling()) as profile:
        arguments = [event.get("args", {}) for event in json.load(profile)]
    used_providers = {argument["provider"] for argument in arguments if "provider" in argument}
    if used_providers != {expected}:
        names = ", ".join(sorted(used_providers)) or "nothing"
        sys.exit(f"Error: Failed to create {expected}: the network ran on {names}")
    error = float(numpy.abs(features - compute_features(image, kernel, bias)).max())
    # GPUs may multiply in TF32, which keeps three digits.
    if not error < (1e-4 if device == "cpu" else 2e-2):
        sys.exit(f"Error: the network's output is wrong by {error}")
    print(json.dumps({"device": device, "version": onnxruntime.__version__, "max_error": error}))


if __name__ == "__main__":
    main()
