"""Assumptions about the file layout of CUDA, cuDNN and TensorRT."""

import glob
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import List

from ...core import paths
from ...core.commands import ENVIRONMENT, run_command
from ...core.files import require_protected_path
from ...resources.tensorrt.compiler import Compiler
from ...resources.tensorrt.hand_edits import reject_manual_edits
from ...resources.tensorrt.headers import read_headers
from ...resources.tensorrt.libraries import create_tree, get_library_symlinks
from ...resources.tensorrt.patch import patch_headers
from ...resources.venv.generation import find_system_modules
from ...system import dpkg
from ...system.facts import nvidia, system
from ...system.facts.gather import gather_facts
from .checks import NotApplicableError, Observation, add_assumption, define_check, expect_empty

_TOOLKIT_FILES = ("bin/nvcc", "include/cuda.h", "lib64/libcudart.so", "lib64/stubs/libcuda.so")
_MODULE_BY_PACKAGE = {"python3-libnvinfer": "tensorrt", "libopencv-python": "cv2", "python3-opencv": "cv2"}


def _list_major_versions(library: str) -> List[str]:
    """List the major versions of `library` that the loader finds."""
    matches = (re.fullmatch(rf"{library}\.so\.(\d+)", name) for name in system.list_shared_libraries())
    return [match.group(1) for match in matches if match]


def _require_tensorrt() -> nvidia.TensorrtInstallation:
    tensorrt = nvidia.find_tensorrt(system.detect_architecture()[1])
    if not tensorrt:
        raise NotApplicableError("no TensorRT headers")
    return tensorrt


@define_check("cuda_driver", "every stack on the GPU")
@add_assumption("The GPU's compute capability is detected, and the loader finds libcuda.")
def check_cuda_driver() -> Observation:
    facts = gather_facts()
    if facts["family"] != "jetson" and not os.path.exists("/dev/nvidiactl"):
        raise NotApplicableError("no NVIDIA GPU")
    gpu_arch, has_driver = facts["gpu_arch"], "1" in _list_major_versions("libcuda")
    return bool(gpu_arch) and has_driver, f"sm_{gpu_arch}, {'with' if has_driver else 'no'} libcuda.so.1"


@define_check("cuda_toolkit", "builds for the GPU")
@add_assumption("/usr/local/cuda contains a complete toolkit, whose version file agrees with nvcc.")
def check_cuda_toolkit() -> Observation:
    if not glob.glob(f"{paths.CUDA}*"):
        raise NotApplicableError("no CUDA")
    version = nvidia.read_cuda_version()
    missing = [name for name in _TOOLKIT_FILES if not os.path.exists(f"{paths.CUDA}/{name}")]
    if missing:
        return False, f"CUDA {version} is missing {', '.join(missing)}"
    nvcc = f"{paths.CUDA}/bin/nvcc"
    require_protected_path(nvcc)
    releases = re.findall(r"release (\d+\.\d+)", run_command([nvcc, "--version"]))
    return releases == [version], f"file: {version}; nvcc: {', '.join(releases)}"


@define_check("cudnn", "onnxruntime and Paddle on the GPU")
@add_assumption("cuDNN's header gives the version of a library that the loader finds.")
def check_cudnn() -> Observation:
    version = nvidia.read_cudnn_version(system.detect_architecture()[1])
    majors = _list_major_versions("libcudnn")
    if not (version or majors):
        raise NotApplicableError("no cuDNN")
    observed = f"header: {version}; library: {', '.join(majors) or None}"
    return str(version).partition(".")[0] in majors, observed


@define_check("tensorrt_layout", "every stack that uses TensorRT")
@add_assumption("TensorRT's headers match its library's version, and libnvinfer.so is at the expected path.")
def check_tensorrt_layout() -> Observation:
    majors = _list_major_versions("libnvinfer")
    if majors and not nvidia.find_tensorrt(system.detect_architecture()[1]):
        return False, f"libnvinfer {', '.join(majors)}, but no header with a version"
    tensorrt = _require_tensorrt()
    observed = f"headers: {tensorrt.version} in {tensorrt.include}; "
    observed += f"library: {', '.join(majors) or None} in {tensorrt.lib}"
    if "libnvinfer.so" not in get_library_symlinks(tensorrt.lib):
        return False, f"{observed}; no libnvinfer.so"
    return tensorrt.version.partition(".")[0] in majors, observed


@define_check("tensorrt_headers", "the tensorrt stack, and builds against it")
@add_assumption("TensorRT's headers are unedited, accept our patch, and then build a program that runs.")
def check_tensorrt_headers() -> Observation:
    tensorrt = _require_tensorrt()
    include = Path(tensorrt.include)
    headers = read_headers(include)
    reject_manual_edits(include, headers)
    if not shutil.which("g++", path=ENVIRONMENT["PATH"]):
        raise NotApplicableError("unedited, but there is no g++ to try the patch with")
    patch = patch_headers(include, headers, Compiler())
    with tempfile.TemporaryDirectory(prefix="edgelab-check-", dir="/var/tmp") as tree:
        create_tree(Path(tree), tensorrt, patch.headers, get_library_symlinks(tensorrt.lib))
    observed = f"{len(headers)} headers, {len(patch.classes)} classes patched, {len(patch.silenced)} silenced"
    return True, observed


@define_check("python_bindings", "cv2 and tensorrt in the shared venv")
@add_assumption("The packaged bindings of TensorRT and OpenCV are in the system Python's dist-packages.")
def check_python_bindings() -> Observation:
    installed, python = dpkg.list_packages(), system.get_python_version()
    modules = sorted({module for package, module in _MODULE_BY_PACKAGE.items() if package in installed})
    if not modules:
        raise NotApplicableError("neither is installed")
    missing = [module for module in modules if not find_system_modules([module], python or "")]
    return expect_empty(missing, f"not for Python {python}", f"{', '.join(modules)} for Python {python}")
