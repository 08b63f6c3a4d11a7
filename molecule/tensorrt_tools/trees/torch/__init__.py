"""A fake PyTorch: three layers in plain Python. It has a GPU only where STANDIN_GPU is set."""

import itertools
import os
import random
from types import SimpleNamespace

from . import version

__version__ = version.number
cuda = SimpleNamespace(is_available=lambda: "STANDIN_GPU" in os.environ)
manual_seed = random.seed


class OnDevice:
    def cuda(self):
        return self

    detach = eval = cuda


class Tensor(OnDevice):
    def __init__(self, shape, value_at):
        self.shape = tuple(shape)
        self.values = {index: value_at(*index) for index in itertools.product(*map(range, shape))}

    def __sub__(self, other):
        return Tensor(self.shape, lambda *index: self.values[index] - other.values[index])

    def __abs__(self):
        return Tensor(self.shape, lambda *index: abs(self.values[index]))

    def max(self):
        return max(self.values.values())


def randn(*shape):
    return Tensor(shape, lambda *_: random.gauss(0, 1))


def conv2d(x, weight, stride, padding):
    outputs, inputs, *kernel = weight.shape
    sizes = [(x.shape[2 + n] + 2 * padding[n] - kernel[n]) // stride[n] + 1 for n in (0, 1)]

    def value_at(batch, output, row, column):
        top, left = row * stride[0] - padding[0], column * stride[1] - padding[1]
        return sum(
            weight.values[output, channel, i, j] * x.values.get((batch, channel, top + i, left + j), 0)
            for channel, i, j in itertools.product(*map(range, (inputs, *kernel)))
        )

    return Tensor((x.shape[0], outputs, *sizes), value_at)


def resize(x, scales):
    shape = (*x.shape[:2], x.shape[2] * scales[0], x.shape[3] * scales[1])
    return Tensor(shape, lambda n, c, row, column: x.values[n, c, row // scales[0], column // scales[1]])


class Conv2d:
    def __init__(self, inputs, outputs, kernel_size):
        self.weight, self.stride, self.padding = (
            randn(outputs, inputs, kernel_size, kernel_size),
            (1, 1),
            (0, 0),
        )

    def __call__(self, x):
        return conv2d(x, self.weight, self.stride, self.padding)


class ReLU:
    def __call__(self, x):
        return Tensor(x.shape, lambda *index: max(x.values[index], 0))


class Upsample:
    def __init__(self, scale_factor):
        self.scale_factor = scale_factor

    def __call__(self, x):
        return resize(x, [self.scale_factor] * 2)


class Sequential(OnDevice):
    def __init__(self, *layers):
        self.layers = layers

    def __call__(self, x):
        for layer in self.layers:
            x = layer(x)
        return x


nn = SimpleNamespace(Conv2d=Conv2d, ReLU=ReLU, Upsample=Upsample, Sequential=Sequential)
