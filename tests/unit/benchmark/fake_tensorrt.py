"""A fake with exactly the API of one TensorRT release, which computes y = 2 * x in CPU memory."""

import ctypes
import sys
from types import SimpleNamespace

import numpy


class FakeCuda:
    def __init__(self):
        self.blocks = []

    def call_function(self, function, target, *arguments):
        if function == "cudaMalloc":
            self.blocks.append(ctypes.create_string_buffer(arguments[0].value))
            target._obj.value = ctypes.addressof(self.blocks[-1])
        else:
            ctypes.memmove(target, arguments[0], arguments[1].value)


def install_fake_tensorrt(major, is_parsable=True):
    from edgelab_benchmark.plugin_utils.workflows.benchmark.on_board import tensorrt_engine

    # The output comes first, since nothing guarantees the order of the bindings.
    names, flags, shapes = ["y", "x"], set(), {}
    declared_shape = (4,) if major < 7 else (-1, 4)

    def execute_network(addresses, batch=None):
        count = 4 * (batch or shapes["set"][0])
        y, x = (
            numpy.ctypeslib.as_array((ctypes.c_float * count).from_address(address)) for address in addresses
        )
        use_fp16 = "FP16" in flags or getattr(builder, "fp16_mode", False)
        y[:] = (2 * x).astype("float16" if use_fp16 else "float32")
        return True

    def set_shape(key, shape):
        assert key == ("x" if major >= 10 else 1) and shape == shapes["profile"]
        shapes["set"] = shape

    def create_network(options=0):
        assert options == (1 if 7 <= major < 10 else 0)
        return SimpleNamespace(
            num_inputs=1, get_input=lambda index: SimpleNamespace(name="x", shape=declared_shape)
        )

    context, engine = SimpleNamespace(), SimpleNamespace(create_execution_context=lambda: context)
    config = SimpleNamespace(set_flag=flags.add, add_optimization_profile=lambda profile: None)
    builder = SimpleNamespace(create_network=create_network, platform_has_fast_fp16=True)
    if major >= 10:
        engine.num_io_tensors, engine.get_tensor_name = 2, names.__getitem__
        engine.get_tensor_dtype, engine.get_tensor_shape = (
            lambda name: "DataType.FLOAT",
            lambda name: declared_shape,
        )
        context.set_input_shape, context.get_tensor_shape = set_shape, lambda name: shapes["set"]
        config.set_memory_pool_limit = lambda pool, size: None
    else:
        engine.num_bindings, engine.get_binding_name = 2, names.__getitem__
        engine.get_binding_dtype, engine.get_binding_shape = (
            lambda index: "DataType.FLOAT",
            lambda index: declared_shape,
        )
        context.set_binding_shape, context.get_binding_shape = set_shape, lambda index: shapes["set"]
    if major < 7:
        builder.build_cuda_engine = lambda network: engine
        context.execute = lambda batch, addresses: execute_network(addresses, batch)
    else:
        profile = SimpleNamespace(
            set_shape=lambda name, minimum, optimum, maximum: shapes.update(profile=optimum)
        )
        builder.create_builder_config, builder.create_optimization_profile = lambda: config, lambda: profile
        setattr(
            builder,
            "build_engine" if major < 8 else "build_serialized_network",
            lambda network, config: engine,
        )
        context.execute_v2 = execute_network
    parser = SimpleNamespace(
        num_errors=1,
        get_error=lambda index: SimpleNamespace(desc=lambda: "No importer registered for op: Odd"),
    )
    setattr(parser, "parse" if major < 8 else "parse_from_file", lambda model: is_parsable)
    sys.modules["tensorrt"] = SimpleNamespace(
        __version__=f"{major}.0.1",
        Logger=type("Logger", (), {"WARNING": 2, "__init__": lambda self, level: None}),
        Builder=lambda logger: builder,
        Runtime=lambda logger: SimpleNamespace(deserialize_cuda_engine=lambda create_plan: create_plan),
        OnnxParser=lambda network, logger: parser,
        BuilderFlag=SimpleNamespace(FP16="FP16"),
        MemoryPoolType=SimpleNamespace(WORKSPACE=0),
        NetworkDefinitionCreationFlag=SimpleNamespace(EXPLICIT_BATCH=0),
    )
    tensorrt_engine.Cuda = FakeCuda
