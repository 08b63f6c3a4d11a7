"""TensorRT 5 or later, through its ONNX parser."""

import ctypes
import functools
import importlib
from typing import Any, Dict, List, NamedTuple, Union

import numpy

from .....module_utils.operations.benchmark.types import ModelVariant
from ....stacks.tensorrt.on_board.smoke_test import (
    DEVICE_TO_HOST,
    HOST_TO_DEVICE,
    Cuda,
    SmokeTestError,
    create_builder,
    require_created,
)
from .engine import WORKSPACE_BYTES, DeviceUnavailableError, Engine, Feed, UnsupportedModelError

# tensorrt.nptype fails with numpy 1.24 and later in many releases.
DTYPES = {"FLOAT": "float32", "HALF": "float16"}


class Binding(NamedTuple):
    host: Any
    device: ctypes.c_void_p


@functools.lru_cache(maxsize=None)
def get_logger() -> Any:
    """TensorRT and its plugins keep a pointer to the first logger, so that must outlive every engine."""
    trt = importlib.import_module("tensorrt")
    return trt.Logger(trt.Logger.WARNING)


class TensorrtEngine(Engine):
    def __init__(self, model: ModelVariant, device: str) -> None:
        super().__init__(model, device)
        self.trt = importlib.import_module("tensorrt")
        self.major = int(self.trt.__version__.split(".")[0])
        self.logger = get_logger()
        self._create_builder()

    def __del__(self) -> None:
        # Before TensorRT 8, the bindings would destroy the runtime before its engine and context.
        self.context: Any = None
        self.engine: Any = None

    def _create_builder(self) -> None:
        try:
            self.builder = create_builder(self.trt, self.logger)
        except SmokeTestError as error:
            raise DeviceUnavailableError(str(error)) from None
        self.use_fp16 = self.device == "tensorrt_fp16"
        if self.use_fp16 and self.major >= 7 and not hasattr(self.trt.BuilderFlag, "FP16"):
            raise DeviceUnavailableError("This TensorRT has no FP16 flag: the model sets the precision.")
        if self.use_fp16 and not getattr(self.builder, "platform_has_fast_fp16", True):
            raise DeviceUnavailableError("This GPU has no fast FP16.")

    def load_model(self, feed: Feed) -> None:
        # The parser owns the weights, and the runtime has to outlive the engine.
        self.runtime = self.trt.Runtime(self.logger)
        network = self._parse_network()
        self.engine = require_created(self._build_engine(network, feed), "an engine")
        self.context = require_created(self.engine.create_execution_context(), "an execution context")
        self.cuda = Cuda()
        self.bindings = self._allocate_bindings(feed)
        self.addresses = [binding.device.value for binding in self.bindings.values()]

    def _parse_network(self) -> Any:
        # The batch dimension is implicit before 7 and explicit from 10; in between a flag selects it.
        if 7 <= self.major < 10:
            flag = self.trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH
            network = self.builder.create_network(1 << int(flag))
        else:
            network = self.builder.create_network()
        self.parser = self.trt.OnnxParser(network, self.logger)
        # Only parse_from_file loads external weight files.
        if hasattr(self.parser, "parse_from_file"):
            parsed = self.parser.parse_from_file(self.model["path"])
        else:
            with open(self.model["path"], "rb") as file:
                parsed = self.parser.parse(file.read())
        if not parsed:
            errors = [self.parser.get_error(index).desc() for index in range(self.parser.num_errors)]
            raise UnsupportedModelError(" ".join(errors[:2]) or "Its parser reported no error.")
        return network

    def _build_engine(self, network: Any, feed: Feed) -> Any:
        if self.major < 7:
            self.builder.max_batch_size = self.batch_size = len(next(iter(feed.values())))
            self.builder.max_workspace_size = WORKSPACE_BYTES
            self.builder.fp16_mode = self.use_fp16
            return self.builder.build_cuda_engine(network)
        config = self.builder.create_builder_config()
        if hasattr(config, "set_memory_pool_limit"):
            config.set_memory_pool_limit(self.trt.MemoryPoolType.WORKSPACE, WORKSPACE_BYTES)
        else:
            config.max_workspace_size = WORKSPACE_BYTES
        if self.use_fp16:
            config.set_flag(self.trt.BuilderFlag.FP16)
        inputs = [network.get_input(index) for index in range(network.num_inputs)]
        dynamic_inputs = [tensor.name for tensor in inputs if -1 in tuple(tensor.shape)]
        if dynamic_inputs:
            profile = self.builder.create_optimization_profile()
            for name in dynamic_inputs:
                profile.set_shape(name, *[feed[name].shape] * 3)
            config.add_optimization_profile(profile)
        if self.major < 8:
            return self.builder.build_engine(network, config)
        plan = require_created(self.builder.build_serialized_network(network, config), "a plan")
        return self.runtime.deserialize_cuda_engine(plan)

    def _allocate_bindings(self, feed: Feed) -> Dict[str, Binding]:
        """Return the bindings in the engine's order. From 10, tensors are addressed by name, not by index."""
        engine, context = self.engine, self.context
        keys: Dict[str, Union[str, int]]
        if self.major >= 10:
            keys = {name: name for name in map(engine.get_tensor_name, range(engine.num_io_tensors))}
            get_dtype, get_declared_shape = engine.get_tensor_dtype, engine.get_tensor_shape
        else:
            keys = {engine.get_binding_name(index): index for index in range(engine.num_bindings)}
            get_dtype, get_declared_shape = engine.get_binding_dtype, engine.get_binding_shape
        for name, key in keys.items():
            if name in feed and -1 in tuple(get_declared_shape(key)):
                set_shape = context.set_input_shape if self.major >= 10 else context.set_binding_shape
                set_shape(key, feed[name].shape)
        bindings = {}
        for name, key in keys.items():
            if self.major < 7:
                shape = (self.batch_size, *get_declared_shape(key))
            else:
                get_shape = context.get_tensor_shape if self.major >= 10 else context.get_binding_shape
                shape = tuple(get_shape(key))
            if -1 in shape:
                raise UnsupportedModelError(f"The size of its output {name} depends on the data.")
            # An enumeration has no `name` before pybind11 2.3.
            type_name = str(get_dtype(key)).rpartition(".")[2]
            host, device = numpy.zeros(shape, DTYPES.get(type_name, type_name.lower())), ctypes.c_void_p()
            self.cuda.call_function("cudaMalloc", ctypes.byref(device), ctypes.c_size_t(max(host.nbytes, 1)))
            bindings[name] = Binding(host, device)
        return bindings

    def run_inference(self, feed: Feed) -> List[Any]:
        for name, binding in self.bindings.items():
            if name in feed:
                # Before 10, an int64 input is int32 in the engine.
                array = numpy.ascontiguousarray(feed[name], binding.host.dtype)
                source, size = ctypes.c_void_p(array.ctypes.data), ctypes.c_size_t(array.nbytes)
                self.cuda.call_function("cudaMemcpy", binding.device, source, size, HOST_TO_DEVICE)
        if self.major >= 7:
            is_successful = self.context.execute_v2(self.addresses)
        else:
            is_successful = self.context.execute(self.batch_size, self.addresses)
        if not is_successful:
            raise SmokeTestError("TensorRT could not run the engine.")
        outputs = [self.bindings[name] for name in self.model["outputs"]]
        for host, device in outputs:
            target, size = ctypes.c_void_p(host.ctypes.data), ctypes.c_size_t(host.nbytes)
            self.cuda.call_function("cudaMemcpy", target, device, size, DEVICE_TO_HOST)
        return [binding.host for binding in outputs]
