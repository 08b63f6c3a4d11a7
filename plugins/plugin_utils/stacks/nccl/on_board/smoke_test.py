"""NCCL's smoke test. Standalone, for Python 3.6 and later.

The argument is JSON. With {"device": "cuda"}, all GPUs take part in an all-reduce whose result is checked.
With {"device": "cpu"}, the library is only loaded.
"""

import ctypes
import json
import os
import sys
from typing import Any, Dict, List

LIBRARY_PATH = sys.prefix + "/opt/nccl/lib/libnccl.so.2"
VALUE_COUNT = 4096
BUFFER_BYTES = ctypes.c_size_t(VALUE_COUNT * ctypes.sizeof(ctypes.c_float))
# From nccl.h.
SUM, FLOAT, HOST_SCALAR = 0, 7, 1


def load_library(path: str) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(path)
    except OSError as error:
        sys.exit(f"Error: {error}")


class Nccl:
    def __init__(self) -> None:
        self.library = load_library(LIBRARY_PATH)
        self.library.ncclGetErrorString.restype = ctypes.c_char_p

    def call_api(self, function: str, *arguments: Any) -> None:
        status = getattr(self.library, function)(*arguments)
        if status:
            sys.exit(f"Error: {function} failed: {self.library.ncclGetErrorString(status).decode()}")

    def get_version(self) -> str:
        number = ctypes.c_int()
        self.call_api("ncclGetVersion", ctypes.byref(number))
        # 2.6.4 is 2604, and 2.10.3 is 21003.
        major, remainder = divmod(number.value, 10000 if number.value >= 10000 else 1000)
        return f"{major}.{remainder // 100}.{remainder % 100}"


class Driver:
    """NCCL links CUDA's runtime statically, so buffers are copied through the driver, which both share."""

    def __init__(self) -> None:
        self.library = load_library("libcuda.so.1")
        self.call_api("cuInit", 0)

    def call_api(self, function: str, *arguments: Any) -> None:
        status = getattr(self.library, function)(*arguments)
        if status:
            text = ctypes.c_char_p()
            self.library.cuGetErrorString(status, ctypes.byref(text))
            message = (text.value or b"").decode()
            sys.exit(f"Error: {function} failed with CUDA error {status}: {message}")

    def list_gpus(self) -> List["Gpu"]:
        count = ctypes.c_int()
        self.call_api("cuDeviceGetCount", ctypes.byref(count))
        return [Gpu(self, index) for index in range(count.value)]


class Gpu:
    def __init__(self, driver: Driver, index: int) -> None:
        self.driver, self.context = driver, ctypes.c_void_p()
        device = ctypes.c_int()
        driver.call_api("cuDeviceGet", ctypes.byref(device), index)
        driver.call_api("cuDevicePrimaryCtxRetain", ctypes.byref(self.context), device)

    def call_api(self, function: str, *arguments: Any) -> None:
        self.driver.call_api("cuCtxSetCurrent", self.context)
        self.driver.call_api(function, *arguments)

    def upload_values(self, values: List[float]) -> ctypes.c_void_p:
        buffer = ctypes.c_void_p()
        self.call_api("cuMemAlloc_v2", ctypes.byref(buffer), BUFFER_BYTES)
        self.call_api("cuMemcpyHtoD_v2", buffer, (ctypes.c_float * VALUE_COUNT)(*values), BUFFER_BYTES)
        return buffer

    def download_values(self, buffer: ctypes.c_void_p) -> List[float]:
        values = (ctypes.c_float * VALUE_COUNT)()
        self.call_api("cuCtxSynchronize")
        self.call_api("cuMemcpyDtoH_v2", values, buffer, BUFFER_BYTES)
        return list(values)


def check_all_reduce(nccl: Nccl, gpus: List[Gpu]) -> None:
    inputs = [[float(index + rank) for index in range(VALUE_COUNT)] for rank in range(len(gpus))]
    sent = [gpu.upload_values(values) for gpu, values in zip(gpus, inputs)]
    received = [gpu.upload_values([float("nan")] * VALUE_COUNT) for gpu in gpus]
    handles = (ctypes.c_void_p * len(gpus))()
    nccl.call_api("ncclCommInitAll", handles, len(gpus), None)
    communicators = [ctypes.c_void_p(handle) for handle in handles]
    count, operation, factor = ctypes.c_size_t(VALUE_COUNT), ctypes.c_int(SUM), ctypes.c_float(1)
    # A plain sum over one GPU is a copy. A factor, available from 2.11, forces a kernel to run.
    if len(gpus) == 1 and hasattr(nccl.library, "ncclRedOpCreatePreMulSum"):
        factor.value = 3
        pointers = ctypes.byref(operation), ctypes.byref(factor)
        nccl.call_api("ncclRedOpCreatePreMulSum", *pointers, FLOAT, HOST_SCALAR, communicators[0])
    nccl.call_api("ncclGroupStart")
    for source, target, communicator in zip(sent, received, communicators):
        nccl.call_api("ncclAllReduce", source, target, count, FLOAT, operation, communicator, None)
    nccl.call_api("ncclGroupEnd")
    expected = [factor.value * sum(column) for column in zip(*inputs)]
    results = [gpu.download_values(buffer) for gpu, buffer in zip(gpus, received)]
    for communicator in communicators:
        nccl.call_api("ncclCommDestroy", communicator)
    for rank, result in enumerate(results):
        if result != expected:
            sys.exit(f"Error: The all-reduce on GPU {rank} starts {result[:4]}, not {expected[:4]}")


def run_smoke_test(device: str) -> Dict[str, object]:
    # NCCL explains a failure only with NCCL_DEBUG.
    os.environ["NCCL_DEBUG"] = "WARN"
    nccl = Nccl()
    if device == "cpu":
        return {"device": "none", "version": nccl.get_version()}
    gpus = Driver().list_gpus()
    check_all_reduce(nccl, gpus)
    return {"device": device, "version": nccl.get_version(), "gpus": len(gpus)}


if __name__ == "__main__":
    print(json.dumps(run_smoke_test(json.loads(sys.argv[1])["device"])))
