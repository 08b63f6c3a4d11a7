"""Appended to a simulated Jetson's TensorRT bindings. An engine is an ONNX model that onnxruntime runs.

As with TensorRT, a serialized engine contains its weights, and loads only on the device that it was built for.
"""

# ruff: noqa: B905 - it also runs on Python 3.6.
import ctypes
import enum
import os
import pickle
from types import SimpleNamespace

import numpy

DEVICE_FILE = "/etc/fake-gpu"
# The smoke test's network: y = x * x + x.
SMOKE_TEST_SHAPE = (1, 2, 2, 2)
DTYPES = {"FLOAT": "float32", "INT64": "int64"}
BuilderFlag = enum.IntEnum("BuilderFlag", "FP16")
NetworkDefinitionCreationFlag = enum.IntEnum("NetworkDefinitionCreationFlag", {"EXPLICIT_BATCH": 0})
ElementWiseOperation = enum.IntEnum("ElementWiseOperation", "PROD SUM")
float32 = "FLOAT"


def read_device():
    """Like a GPU's device node, the file is readable only for the group video."""
    with open(DEVICE_FILE) as device:
        return device.read()


def create_session(files):
    import tempfile

    import onnxruntime

    with tempfile.TemporaryDirectory() as directory:
        for name, content in files.items():
            with open(os.path.join(directory, name), "wb") as file:
                file.write(content)
        return onnxruntime.InferenceSession(directory + "/model.onnx", providers=["CPUExecutionProvider"])


def init_libnvinfer_plugins(logger, namespace):
    return True


class Network:
    def __init__(self):
        self.files, self.inputs, self.num_inputs = None, [], 0

    def add_input(self, name, dtype, shape):
        return SimpleNamespace(name=name)

    def add_elementwise(self, left, right, operation):
        return SimpleNamespace(get_output=lambda index: SimpleNamespace())

    def mark_output(self, tensor):
        pass

    def get_input(self, index):
        return self.inputs[index]


class OnnxParser:
    def __init__(self, network, logger):
        self.network = network

    def parse_from_file(self, path):
        directory, self.network.files = os.path.dirname(path), {}
        for name in os.listdir(directory):
            if os.path.isfile(os.path.join(directory, name)):
                with open(os.path.join(directory, name), "rb") as file:
                    self.network.files[name] = file.read()
        self.network.inputs = [
            SimpleNamespace(
                name=value.name, shape=[size if isinstance(size, int) else -1 for size in value.shape]
            )
            for value in create_session(self.network.files).get_inputs()
        ]
        self.network.num_inputs = len(self.network.inputs)
        return True


class Config:
    def __init__(self):
        self.flags, self.shapes = set(), {}
        self.set_flag = self.flags.add

    def add_optimization_profile(self, profile):
        self.shapes = profile.shapes


class Profile:
    def __init__(self):
        self.shapes = {}

    def set_shape(self, name, minimum, optimum, maximum):
        self.shapes[name] = tuple(optimum)


class Builder:
    create_builder_config, create_optimization_profile = Config, Profile

    def __init__(self, logger):
        self.device = read_device()

    def create_network(self, flags=0):
        return Network()

    def build_serialized_network(self, network, config):
        shapes = {tensor.name: config.shapes.get(tensor.name, tensor.shape) for tensor in network.inputs}
        return pickle.dumps((self.device, network.files, shapes, BuilderFlag.FP16 in config.flags))


class Runtime:
    def __init__(self, logger):
        pass

    def deserialize_cuda_engine(self, plan):
        if pickle.loads(plan)[0] != read_device():
            print("[TRT] [E] The engine plan file is generated on an incompatible device")
            return None
        return Engine(plan)


class Engine:
    """Also its own execution context. It has the calls of TensorRT 8 and of 10."""

    def __init__(self, plan):
        _, files, shapes, self.is_fp16 = pickle.loads(plan)
        self.serialize = lambda: plan
        if files:
            session = create_session(files)
            self.compute = lambda feed: session.run(None, feed)
            dtypes = {value.name: value.type[7:-1].upper() for value in session.get_inputs()}
            feed = {name: numpy.ones(shape, DTYPES[dtypes[name]]) for name, shape in shapes.items()}
            output_names = [value.name for value in session.get_outputs()]
        else:
            self.compute = lambda feed: [feed["x"] * feed["x"] + feed["x"]]
            feed, output_names = {"x": numpy.ones(SMOKE_TEST_SHAPE, "float32")}, ["y"]
        self.input_names = list(feed)
        self.tensors = {**feed, **dict(zip(output_names, self.compute(feed)))}
        names = list(self.tensors)
        self.num_bindings = self.num_io_tensors = len(names)
        self.get_binding_name = self.get_tensor_name = names.__getitem__
        self.get_binding_index = names.index
        self.get_binding_shape = lambda index: self.get_tensor_shape(names[index])
        self.get_binding_dtype = lambda index: self.get_tensor_dtype(names[index])

    def get_tensor_shape(self, name):
        return self.tensors[name].shape

    def get_tensor_dtype(self, name):
        return "DataType.INT64" if self.tensors[name].dtype == "int64" else "DataType.FLOAT"

    def create_execution_context(self):
        return self

    def execute_v2(self, addresses):
        views = {
            name: numpy.frombuffer((ctypes.c_char * array.nbytes).from_address(address), array.dtype).reshape(
                array.shape
            )
            for (name, array), address in zip(self.tensors.items(), addresses)
        }
        outputs = self.compute({name: views.pop(name) for name in self.input_names})
        for view, output in zip(views.values(), outputs):
            view[...] = output.astype("float16") if self.is_fp16 else output
        return True
