"""Smoke test of TensorRT's Python bindings on a board. Standalone, for Python 3.6 and later.

The argument is JSON: {"device": "tensorrt" or "cpu", "version": "8.2.1"}. With "tensorrt", an engine
computes x * x + x on the GPU. With "cpu" the GPU is not used, and only the library's version is checked.
Two keys are optional. "modules" lists more modules to import. "parser" is an ONNX parser library within the
venv, which is loaded instead of TensorRT's bundled one, and must create the network from a model.
The last line printed is the result as JSON, or the cause of the failure.
"""

import ctypes
import glob
import importlib
import json
import os
import sys
from typing import Any, Dict, List, Optional

SHAPE = (1, 2, 2, 2)
INPUT = [-3.0, -1.5, -0.5, 0.25, 1.0, 2.0, 3.5, 8.0]
EXPECTED = [x * x + x for x in INPUT]
# The same network for ONNX opset 7: Mul(x, x) -> s, Add(s, x) -> y. Most boards have no wheel of onnx.
MODEL = bytes.fromhex(
    "08033a610a0e0a01780a017812017322034d756c0a0e0a01730a01781201792203416464120570726f6f665a1b0a017812160a"
    "14080112100a0208010a0208020a0208020a020802621b0a017912160a14080112100a0208010a0208020a0208020a02080242"
    "040a001007"
)
CUDA_RUNTIME_GLOB = "/usr/local/cuda/lib64/libcudart.so*"
WORKSPACE_BYTES = 1 << 24
HOST_TO_DEVICE, DEVICE_TO_HOST = 1, 2


class SmokeTestError(Exception):
    """The smoke test failed."""


def list_loaded_libraries(name: str) -> List[str]:
    """Return the paths of the shared libraries `name` that this process has loaded."""
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        paths = [line.rstrip("\n").split(None, 5)[-1] for line in maps]
    return sorted({path for path in paths if os.path.basename(path).startswith(name + ".so")})


def get_library_version() -> str:
    paths = list_loaded_libraries("libnvinfer")
    if not paths:
        raise SmokeTestError("The module tensorrt did not load libnvinfer, so it is not TensorRT's bindings.")
    number = ctypes.CDLL(paths[0]).getInferLibVersion()
    # 8.2.1 is 8201, and 10.3.0 is 100300.
    major, remainder = divmod(number, 10000 if number >= 100000 else 1000)
    return f"{major}.{remainder // 100}.{remainder % 100}"


def check_version(trt: Any, expected: str) -> str:
    version = get_library_version()
    for component, actual in (("library that Python loads", version), ("Python bindings", trt.__version__)):
        if any(left != right for left, right in zip(expected.split(".")[:3], actual.split("."))):
            raise SmokeTestError(
                f"The board has TensorRT {expected}, but {actual} is the version of the {component}. "
                "Remove the other TensorRT, or install the python3-libnvinfer that matches libnvinfer."
            )
    return version


def require_created(instance: Any, description: str) -> Any:
    """Return `instance`, or raise if it is None: TensorRT logs its errors and returns None."""
    if instance is None:
        raise SmokeTestError(f"TensorRT could not create {description}; its log is above.")
    return instance


def create_builder(trt: Any, logger: Any) -> Any:
    try:
        return trt.Builder(logger)
    except TypeError as error:  # how pybind11 reports a null pointer
        raise SmokeTestError(
            "TensorRT could not start on the GPU. Check that the driver is loaded and that this user "
            "is in the groups video and render."
        ) from error


def create_network(trt: Any, builder: Any, major: int) -> Any:
    # The batch dimension is implicit before 7 and explicit from 10; in between a flag selects it.
    if 7 <= major < 10:
        return builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH))
    return builder.create_network()


def parse_model(trt: Any, network: Any, logger: Any) -> Any:
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(MODEL):
        errors = "; ".join(parser.get_error(index).desc() for index in range(parser.num_errors))
        raise SmokeTestError(f"The ONNX parser rejected a model of two operators: {errors}.")
    return parser


def add_layers(trt: Any, network: Any, major: int) -> None:
    x = network.add_input("x", trt.float32, SHAPE if major >= 7 else SHAPE[1:])
    square = network.add_elementwise(x, x, trt.ElementWiseOperation.PROD).get_output(0)
    y = network.add_elementwise(square, x, trt.ElementWiseOperation.SUM).get_output(0)
    y.name = "y"
    network.mark_output(y)


def build_engine(builder: Any, runtime: Any, network: Any, major: int) -> Any:
    if major < 7:
        builder.max_workspace_size = WORKSPACE_BYTES
        return builder.build_cuda_engine(network)
    config = builder.create_builder_config()
    if major < 8:
        config.max_workspace_size = WORKSPACE_BYTES
        return builder.build_engine(network, config)
    plan = require_created(builder.build_serialized_network(network, config), "a plan")
    return runtime.deserialize_cuda_engine(plan)


class Cuda:
    """The CUDA runtime calls that copy data to and from the GPU."""

    def __init__(self) -> None:
        # A libnvinfer that links the runtime statically has not loaded it.
        path = min(list_loaded_libraries("libcudart") or glob.glob(CUDA_RUNTIME_GLOB), default=None)
        if path is None:
            raise SmokeTestError(
                f"The CUDA runtime ({CUDA_RUNTIME_GLOB}) is missing. Install the CUDA toolkit."
            )
        self.library = ctypes.CDLL(path)
        self.library.cudaGetErrorString.restype = ctypes.c_char_p

    def call_function(self, function: str, *arguments: Any) -> None:
        status = getattr(self.library, function)(*arguments)
        if status:
            raise SmokeTestError(f"{function} failed: {self.library.cudaGetErrorString(status).decode()}.")

    def copy_to_device(self, values: List[float]) -> ctypes.c_void_p:
        host, device = (ctypes.c_float * len(values))(*values), ctypes.c_void_p()
        size = ctypes.c_size_t(ctypes.sizeof(host))
        self.call_function("cudaMalloc", ctypes.byref(device), size)
        self.call_function("cudaMemcpy", device, host, size, HOST_TO_DEVICE)
        return device

    def copy_to_host(self, device: ctypes.c_void_p, count: int) -> List[float]:
        host = (ctypes.c_float * count)()
        self.call_function("cudaMemcpy", host, device, ctypes.c_size_t(ctypes.sizeof(host)), DEVICE_TO_HOST)
        return list(host)


def run_engine(engine: Any, major: int) -> List[float]:
    cuda = Cuda()
    buffers = {"x": cuda.copy_to_device(INPUT), "y": cuda.copy_to_device([float("nan")] * len(INPUT))}
    if major >= 10:
        names = [engine.get_tensor_name(index) for index in range(len(buffers))]
    else:
        names = sorted(buffers, key=engine.get_binding_index)
    bindings = [buffers[name].value for name in names]
    context = require_created(engine.create_execution_context(), "an execution context")
    if not (context.execute_v2(bindings) if major >= 7 else context.execute(1, bindings)):
        raise SmokeTestError("TensorRT could not run the engine; its log is above.")
    return cuda.copy_to_host(buffers["y"], len(INPUT))


def check_inference(trt: Any, major: int, from_onnx: bool = False) -> None:
    logger = trt.Logger(trt.Logger.WARNING)
    builder = create_builder(trt, logger)
    runtime = trt.Runtime(logger)  # has to outlive the engine
    network = require_created(create_network(trt, builder, major), "a network")
    parser = parse_model(trt, network, logger) if from_onnx else None  # has to outlive the build
    if parser is None:
        add_layers(trt, network, major)
    engine = require_created(build_engine(builder, runtime, network, major), "an engine")
    output = run_engine(engine, major)
    del engine
    if not all(abs(actual - expected) < 1e-3 for actual, expected in zip(output, EXPECTED)):
        raise SmokeTestError(f"The engine computed {output} instead of {EXPECTED}.")


def run_smoke_test(argument: Dict[str, Any]) -> Dict[str, str]:
    device = {"tensorrt": "tensorrt", "cpu": "none"}[argument["device"]]
    parser: Optional[str] = argument.get("parser")
    if parser:
        # The bindings request a library with this soname, and get the one that is loaded already.
        parser = os.path.realpath(os.path.join(sys.prefix, parser))
        ctypes.CDLL(parser)
    try:
        trt = importlib.import_module("tensorrt")
    except (ImportError, OSError) as error:
        raise SmokeTestError(
            f"Python {sys.version.split()[0]} cannot import tensorrt: {error}. "
            "JetPack's bindings are in the package python3-libnvinfer, for the system's Python only."
        ) from error
    version = check_version(trt, argument["version"])
    for module in argument.get("modules", []):
        importlib.import_module(module)
    other_parsers = [path for path in list_loaded_libraries("libnvonnxparser") if path != parser]
    if parser and other_parsers:
        raise SmokeTestError(
            f"TensorRT's bindings loaded {other_parsers[0]} beside the parser that was built, "
            f"which is therefore not for TensorRT {version}."
        )
    if device == "tensorrt":
        check_inference(trt, int(version.split(".")[0]), from_onnx=bool(parser))
    return {"device": device, "version": version}


if __name__ == "__main__":
    try:
        print(json.dumps(run_smoke_test(json.loads(sys.argv[1]))))
    except SmokeTestError as error:
        sys.exit(" ".join(str(error).split()))
