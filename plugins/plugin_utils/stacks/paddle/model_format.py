"""Writes a Paddle model in the file format that every 2.x and 3.x reads.

Paddle's API for saving a model changed with each series, and Paddle Lite has none.
"""

import struct
from collections.abc import Sequence

from ...core.protobuf import encode_message

type Attributes = dict[str, int | str | list[int]]

# From Paddle's framework.proto.
FP32, TENSOR, FEED_LIST, FETCH_LIST = 5, 7, 9, 10
# For each type of attribute, its code and the number of its field.
ATTRIBUTES = {int: (0, 3), str: (2, 5), list: (3, 6), bool: (6, 10)}
WINDOW_LAYOUT: Attributes = {"padding_algorithm": "EXPLICIT", "data_format": "NCHW"}


def encode_program(variables: list[bytes], operators: list[bytes], source: str, result: str) -> bytes:
    """Encode a .pdmodel with the input `source` and the output `result`."""
    lists = [_encode_variable("feed", FEED_LIST, [], True), _encode_variable("fetch", FETCH_LIST, [], True)]
    operators = [
        encode_operator("feed", {"X": "feed"}, {"Out": source}, {"col": 0}),
        *operators,
        encode_operator("fetch", {"X": result}, {"Out": "fetch"}, {"col": 0}),
    ]
    block = encode_message({1: [0], 2: [-1], 3: lists + variables, 4: operators})
    return encode_message({1: [block], 4: [encode_message({1: [0]})]})


def encode_weights(shape: Sequence[int], values: bytes) -> bytes:
    """Encode one tensor of a .pdiparams, in which tensors are sorted by name."""
    description = _encode_description(shape)
    # The tensor's format version, its levels of detail, the data's format version, the description's size.
    return struct.pack("<IQIi", 0, 0, 0, len(description)) + description + values


def encode_tensor(name: str, shape: Sequence[int], is_weight: bool = False) -> bytes:
    return _encode_variable(name, TENSOR, [encode_message({1: [_encode_description(shape)]})], is_weight)


def encode_convolution(source: str, kernel: str, result: str, padding: int, stride: int) -> bytes:
    window: Attributes = {"paddings": [padding] * 2, **WINDOW_LAYOUT, "strides": [stride] * 2}
    inputs = {"Input": source, "Filter": kernel}
    return encode_operator("conv2d", inputs, {"Output": result}, {**window, "dilations": [1, 1], "groups": 1})


def encode_operator(
    kind: str, inputs: dict[str, str], outputs: dict[str, str], attributes: Attributes
) -> bytes:
    def encode_slots(names: dict[str, str]) -> list[bytes]:
        return [encode_message({1: [slot], 2: [name]}) for slot, name in names.items()]

    encoded = [_encode_attribute(name, value) for name, value in attributes.items()]
    return encode_message({1: encode_slots(inputs), 2: encode_slots(outputs), 3: [kind], 4: encoded})


def _encode_variable(name: str, kind: int, tensors: list[bytes], is_persistent: bool) -> bytes:
    return encode_message({1: [name], 2: [encode_message({1: [kind], 3: tensors})], 3: [is_persistent]})


def _encode_description(shape: Sequence[int]) -> bytes:
    return encode_message({1: [FP32], 2: shape})


def _encode_attribute(name: str, value: int | str | list[int]) -> bytes:
    kind, field = ATTRIBUTES[type(value)]
    return encode_message({1: [name], 2: [kind], field: value if isinstance(value, list) else [value]})
