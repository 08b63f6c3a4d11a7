"""Compiles a kernel with pycuda, runs it on the GPU and checks its output. For Python 3.6 and later.

The argument is JSON: {"device": "cuda" or "cpu"}. With "cpu" the GPU is not used, and pycuda is only imported.
"""

import importlib
import json
import sys
from typing import Any, Dict

import numpy

KERNEL = """
__global__ void square_and_add(float *result, const float *x)
{
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    result[i] = x[i] * x[i] + x[i];
}
"""
BLOCKS, THREADS = 4, 64


def run_kernel(driver: Any) -> None:
    x = numpy.linspace(-4, 4, BLOCKS * THREADS).astype(numpy.float32)
    result = numpy.full_like(x, numpy.nan)
    module = importlib.import_module("pycuda.compiler").SourceModule(KERNEL, cache_dir=False)
    kernel = module.get_function("square_and_add")
    kernel(driver.InOut(result), driver.In(x), block=(THREADS, 1, 1), grid=(BLOCKS, 1))
    if not numpy.allclose(result, x * x + x, atol=1e-4):
        sys.exit(f"The kernel's result is off by {numpy.abs(result - x * x - x).max()}.")


def run_smoke_test(device: str) -> Dict[str, str]:
    driver = importlib.import_module("pycuda.driver")
    if device == "cpu":
        return {"device": "none"}
    try:
        driver.init()
        gpu = driver.Device(0)
        context = gpu.make_context()
    except driver.Error as error:
        sys.exit(
            f"pycuda could not start on the GPU ({error}). Check that the driver is loaded and that this user "
            "is in the groups video and render."
        )
    try:
        run_kernel(driver)
    finally:
        context.pop()
    return {"device": "cuda", "gpu": gpu.name()}


if __name__ == "__main__":
    print(json.dumps(run_smoke_test(json.loads(sys.argv[1])["device"])))
