"""Small ONNX files."""

import struct

from plugins.plugin_utils.core.protobuf import encode_message

FLOAT, INT64, STRING = 1, 7, 8


def encode_value_info(name, shape, element_type=FLOAT):
    dimensions = [encode_message({2 if isinstance(size, str) else 1: [size]}) for size in shape]
    tensor = encode_message({1: [element_type], 2: [encode_message({1: dimensions})]})
    return encode_message({1: [name], 2: [encode_message({1: [tensor]})]})


def write_onnx(
    path, shape=("batch", "length"), operator="Mul", element_type=FLOAT, factor=2.0, weights_file=None
):
    """Write the model y = operator(x, factor) to `path`."""
    external_data = (
        {13: [encode_message({1: ["location"], 2: [weights_file]})], 14: [1]} if weights_file else {}
    )
    weights = encode_message(
        {1: [1], 2: [FLOAT], 8: ["factor"], **(external_data or {9: [struct.pack("<f", factor)]})}
    )
    node = encode_message({1: ["x", "factor"], 2: ["y"], 4: [operator]})
    graph = encode_message(
        {
            1: [node],
            2: ["test"],
            5: [weights],
            11: [encode_value_info("x", shape, element_type)],
            12: [encode_value_info("y", shape)],
        }
    )
    path.write_bytes(encode_message({1: [4], 7: [graph], 8: [encode_message({2: [9]})]}))
    return path
