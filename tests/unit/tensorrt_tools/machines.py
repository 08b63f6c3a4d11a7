"""Facts of the machines that the TensorRT recipes are tested for."""

from ansible_collections.edgelab.boards.plugins.plugin_utils.settings.settings import Settings
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.catalog import RECIPES

WORKSTATION = {
    "family": "generic",
    "jetpack": None,
    "arch": "x86_64",
    "glibc": "2.31",
    "python": "3.9",
    "gpu_arch": "75",
    "cuda": "11.8",
    "cudnn": "8.9.0",
    "tensorrt": None,
    "tensorrt_lib": None,
}
NANO = {
    "family": "jetson",
    "jetpack": "4.6.1",
    "arch": "aarch64",
    "glibc": "2.27",
    "python": "3.6",
    "gpu_arch": "53",
    "cuda": "10.2",
    "cudnn": "8.2.1",
    "tensorrt": "8.2.1",
    "tensorrt_lib": "/usr/lib",
}


def create_plan(stack, facts, **variables):
    return RECIPES[stack].create_plan(facts, Settings(variables))
