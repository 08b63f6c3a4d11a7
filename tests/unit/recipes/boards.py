"""Board facts, and functions that run a build's steps as the runner does."""

import os
import re
import subprocess

from ansible_collections.edgelab.boards.plugins.plugin_utils.settings.settings import Settings
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.catalog import RECIPES

UBUNTU = {
    "18.04": {"python": "3.6", "gcc": "7.5.0", "glibc": "2.27"},
    "20.04": {"python": "3.8", "gcc": "9.4.0", "glibc": "2.31"},
    "22.04": {"python": "3.10", "gcc": "11.4.0", "glibc": "2.35"},
    "24.04": {"python": "3.12", "gcc": "13.3.0", "glibc": "2.39"},
}


def create_board_facts(ubuntu, gpu_arch=None, cuda=None, cudnn=None, tensorrt=None):
    return {
        "family": "jetson" if gpu_arch else "rk3399",
        "arch": "aarch64",
        "triplet": "aarch64-linux-gnu",
        "os": "ubuntu",
        "os_version": ubuntu,
        **UBUNTU[ubuntu],
        "gpu_arch": gpu_arch,
        "cuda": cuda,
        "cudnn": cudnn,
        "tensorrt": tensorrt,
    }


JETPACK = {
    "4.3": create_board_facts("18.04", "53", "10.0", "7.6.3", "6.0.1"),
    "4.4": create_board_facts("18.04", "53", "10.2", "8.0.0", "7.1.3"),
    "4.6": create_board_facts("18.04", "62", "10.2", "8.2.1", "8.0.1"),
    "4.6.1": create_board_facts("18.04", "53", "10.2", "8.2.1", "8.2.1"),
    "5.0": create_board_facts("20.04", "72", "11.4", "8.4.1", "8.4.1"),
    "5.1": create_board_facts("20.04", "72", "11.4", "8.6.0", "8.5.2"),
    "6.0": create_board_facts("22.04", "87", "12.2", "8.9.4", "8.6.2"),
    "6.2": create_board_facts("22.04", "87", "12.6", "9.3.0", "10.3.0"),
    "7.0": create_board_facts("24.04", "110", "13.0", "9.12.0", "10.13.2"),
    "7.2": create_board_facts("24.04", "87", "13.2", "9.20.0", "10.16.2"),
}


def create_plan(stack, facts, **variables):
    return RECIPES[stack].create_plan(facts, Settings(variables))


def get_step(build, name):
    (match,) = [step for step in build.steps if step.name.startswith(name)]
    return match


def run_step(build, name, sources, **environment):
    """Run the step `name` of `build` in `sources`, and return whether its output matches every pattern."""
    step = get_step(build, name)
    defaults = {"JOBS": "3", "CUDA_HOME": "/usr/local/cuda", "TENSORRT_ROOT": "/opt/edgelab/tensorrt"}
    output = subprocess.check_output(
        ["bash", "-euo", "pipefail", "-c", step.script],
        cwd=sources,
        env={**os.environ, **defaults, **{name: str(value) for name, value in environment.items()}},
        text=True,
    )
    return all(re.search(pattern, output) for pattern, _, _ in step.output_checks)


def write_file(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def get_configure_arguments(build, sources):
    """Return the arguments that build.sh receives, after shell expansion."""
    write_file(sources / "onnxruntime/build.sh", 'printf "%s\\0" "$@" > arguments')
    run_step(build, "configure", sources)
    return (sources / "arguments").read_text().split("\0")[:-1]
