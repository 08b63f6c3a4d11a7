"""The small network in the smoke tests of Paddle and Paddle Lite."""

import base64
import itertools
import struct

from ....module_utils.core.types import JsonObject
from . import model_format
from .model_format import WINDOW_LAYOUT, Attributes, encode_operator, encode_tensor

IMAGE_SHAPE, KERNEL_SHAPE, FEATURES_SHAPE = (1, 3, 6, 6), (4, 3, 3, 3), (1, 4, 4, 4)


def _create_network() -> JsonObject:
    """Return the smoke test's argument: a convolution, a ReLU and a pooling, with input and expected output."""
    image, kernel = _generate_eighths(3 * 6 * 6, 7), _generate_eighths(4 * 3 * 3 * 3, 5)
    packed_kernel = struct.pack(f"<{len(kernel)}f", *kernel)
    return {
        "program": base64.b64encode(_encode_program()).decode(),
        "weights": base64.b64encode(model_format.encode_weights(KERNEL_SHAPE, packed_kernel)).decode(),
        "shape": list(IMAGE_SHAPE),
        "input": image,
        "output": _compute_peaks(image, kernel),
    }


def _generate_eighths(count: int, stride: int) -> list[float]:
    """Return `count` eighths from -1 to 1. Their products and sums are exact in FP32 on every platform."""
    return [(index * index * stride // 3 % 17 - 8) / 8 for index in range(count)]


def _compute_peaks(image: list[float], kernel: list[float]) -> list[float]:
    taps = [plane * 36 + y * 6 + x for plane, y, x in itertools.product(range(3), repeat=3)]

    def compute_feature(channel: int, row: int, column: int) -> float:
        factors = kernel[channel * 27 : channel * 27 + 27]
        return sum(weight * image[tap + row * 6 + column] for weight, tap in zip(factors, taps, strict=True))

    return [
        max(0.0, *(compute_feature(channel, row + y, column + x) for y in (0, 1) for x in (0, 1)))
        for channel, row, column in itertools.product(range(4), (0, 2), (0, 2))
    ]


def _encode_program() -> bytes:
    variables = [
        encode_tensor("kernel", KERNEL_SHAPE, is_weight=True),
        encode_tensor("image", IMAGE_SHAPE),
        encode_tensor("convolved", FEATURES_SHAPE),
        encode_tensor("features", FEATURES_SHAPE),
        encode_tensor("peaks", (1, 4, 2, 2)),
    ]
    pooling: Attributes = {"paddings": [0, 0], **WINDOW_LAYOUT, "strides": [2, 2], "ksize": [2, 2]}
    pooling.update(pooling_type="max", global_pooling=False, adaptive=False, ceil_mode=False, exclusive=True)
    operators = [
        model_format.encode_convolution("image", "kernel", "convolved", padding=0, stride=1),
        encode_operator("relu", {"X": "convolved"}, {"Out": "features"}, {}),
        encode_operator("pool2d", {"X": "features"}, {"Out": "peaks"}, pooling),
    ]
    return model_format.encode_program(variables, operators, "image", "peaks")


SMOKE_TEST_NETWORK = _create_network()
