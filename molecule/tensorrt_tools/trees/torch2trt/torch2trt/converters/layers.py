import collections

import torch


def dimensions(value):
    """TensorRT's bindings accept only integers."""
    if not all(isinstance(each, int) for each in value):
        raise TypeError(f"(): incompatible function arguments. Invoked with: {value}")
    return value


def convolution(module):
    stride, padding = module.stride, module.padding
    if not isinstance(stride, tuple):
        stride = (stride,) * 2
    if not isinstance(padding, tuple):
        padding = (padding,) * 2
    settings = dimensions(stride), dimensions(padding)
    return lambda x: torch.conv2d(x, module.weight, *settings)


def resize(module):
    factor = module.scale_factor
    scales = factor if isinstance(factor, collections.Sequence) else [factor, factor]
    return lambda x: torch.resize(x, scales)


CONVERTERS = {torch.Conv2d: convolution, torch.Upsample: resize, torch.ReLU: lambda module: module}
