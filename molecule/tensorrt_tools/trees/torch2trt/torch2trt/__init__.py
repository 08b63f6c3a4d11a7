"""A fake torch2trt, with the bugs of version 0.4.0. Its engine is plain Python."""

import torch

from .converters.layers import CONVERTERS
from .module_test import TESTS

__all__ = ["TESTS", "torch2trt"]


def torch2trt(model, samples):
    return torch.Sequential(*(CONVERTERS[type(layer)](layer) for layer in model.layers))
