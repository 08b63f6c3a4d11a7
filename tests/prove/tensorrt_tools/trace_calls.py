"""Runs the smoke test or a model's engine on proxies of TensorRT's real classes, and prints each member that is used.

A proxy has only its class's attributes, and a method accepts only the arguments of a real signature.
"""

import ctypes
import json
import os
import re
import sys
from types import SimpleNamespace
from unittest import mock

import numpy
import tensorrt

NAMES = ["x", "y"]
# A dynamic batch dimension, which the execution context has resolved.
SHAPES = {"ITensor": tensorrt.Dims((-1, 2)), "ICudaEngine": tensorrt.Dims((-1, 2))}
PROPERTIES = {"num_bindings": 2, "num_io_tensors": 2, "num_inputs": 1, "num_errors": 1, "name": "x"}
PYTHON_TYPES = {"int": int, "SupportsInt": int, "str": str, "tuple": tuple, "buffer": bytes, "Buffer": bytes}


def accepts_argument(annotation, argument):
    type_name = re.search(r"(\w+)]?$", annotation)[1]
    if re.search(r"(?i)list|sequence", annotation):
        return all(isinstance(item, PYTHON_TYPES[type_name]) for item in argument)
    if type_name == "Dims":
        return tuple(tensorrt.Dims(argument)) == argument
    if isinstance(argument, Proxy):
        return argument.real.__name__ == type_name
    return isinstance(argument, PYTHON_TYPES.get(type_name) or getattr(tensorrt, type_name))


def find_result_type(function, arguments):
    """Return the name of the result's type, in the first signature of `function` that accepts `arguments`."""
    for text, result in re.findall(r"(?m)^(?:\d\. )?\w+\((.*)\) -> .*?(\w+)$", function.__doc__):
        parameters = [part.split(": ")[1] for part in text.split(", ") if not part.startswith("self:")]
        annotations = [parameter.partition(" = ")[0] for parameter in parameters]
        is_complete = sum(" = " not in part for part in parameters) <= len(arguments) <= len(parameters)
        if is_complete and all(accepts_argument(*pair) for pair in zip(annotations, arguments, strict=False)):
            return result
    raise TypeError(f"{function.__name__} does not accept {arguments}:\n{function.__doc__}")


class Proxy:
    def __init__(self, real):
        vars(self)["real"] = real

    def __setattr__(self, name, value):
        assert getattr(self.real, name).fset, name

    def __getattr__(self, name):
        attribute, shape = getattr(self.real, name), SHAPES.get(self.real.__name__, tensorrt.Dims((1, 2)))
        print(f"{self.real.__name__}.{name}")
        if isinstance(attribute, property):
            return {**PROPERTIES, "shape": shape, "platform_has_fast_fp16": True}[name]

        def call_method(*arguments):
            type_name = find_result_type(attribute, arguments)
            if type_name == "str":
                return NAMES[arguments[0]]
            results = {"bool": True, "int": 0, "None": None, "IHostMemory": b"plan", "Dims": shape}
            results["DataType"] = tensorrt.DataType.FLOAT
            return results[type_name] if type_name in results else Proxy(getattr(tensorrt, type_name))

        return call_method


def create_constructor(real):
    return lambda *arguments: find_result_type(real.__init__, arguments) and Proxy(real)


def allocate_memory(function, target, *arguments):
    if function == "cudaMalloc":
        target._obj.value = 1


def trace_smoke_test(proxy_module):
    from edgelab_models.plugin_utils.stacks.tensorrt.on_board import smoke_test

    smoke_test.Cuda = lambda: mock.Mock(
        copy_to_host=lambda *arguments: smoke_test.EXPECTED, copy_to_device=lambda values: ctypes.c_void_p(1)
    )
    for from_onnx in (False, True):
        smoke_test.check_inference(proxy_module, int(tensorrt.__version__.split(".")[0]), from_onnx)


def trace_engine(proxy_module):
    from edgelab_models import load_model
    from edgelab_models.plugin_utils.workflows.benchmark.on_board import tensorrt_engine
    from edgelab_models.plugin_utils.workflows.delivery.on_board.build import build_engine

    sys.modules["tensorrt"] = proxy_module
    tensorrt_engine.Cuda = lambda: mock.Mock(call_function=allocate_memory)
    inputs = [{"name": "x", "dtype": "float32", "shape": [1, 2]}]
    model = {"runtime": "tensorrt", "device": "tensorrt_fp16", "inputs": inputs, "outputs": ["y"]}
    os.makedirs("net/engine")
    with open("net/model.json", "w") as description:
        json.dump(model, description)
    build_engine({**model, "path": "net/model.onnx"}, "net/engine")
    (output,) = load_model("net", ".").run(numpy.ones((1, 2)))
    assert (output.shape, output.dtype) == ((1, 2), "float32")


constructors = {
    name: create_constructor(getattr(tensorrt, name)) for name in ("Builder", "Runtime", "OnnxParser")
}
trace_calls = {"smoke_test": trace_smoke_test, "engine": trace_engine}[sys.argv[1]]
trace_calls(SimpleNamespace(**{**vars(tensorrt), **constructors}))
