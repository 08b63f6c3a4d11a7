"""Finds TensorRT's shared libraries among the system's, and checks that they match the headers."""

import os
import re
from pathlib import Path
from typing import Dict

from ...core.commands import get_output_tail, try_run
from ...core.errors import ProvisioningError
from ...core.files import replace_symlink
from ...system.facts.nvidia import TensorrtInstallation
from .compiler import Compiler, find_first_error
from .headers import Headers, write_headers

Symlinks = Dict[str, str]  # targets, by library name

LIBRARY_PATTERN = re.compile(r"lib(nvinfer|nvonnxparser|nvparsers|nvcaffe_parser|myelin)\w*\.so(\.\d+)*")
_CHECK_SOURCE = """\
#include <stdio.h>
#include "NvInfer.h"
int main() { printf("versions %ld %ld\\n", (long) NV_TENSORRT_VERSION, (long) getInferLibVersion()); }
"""
_REINSTALL_REMEDY = "Install one version of all the libnvinfer packages (`dpkg -l 'libnvinfer*'` lists them)"


def get_library_symlinks(directory: str) -> Symlinks:
    """Map each library in `directory` to its symlink target: the next versioned name, or the system's file."""
    paths = [str(path) for path in Path(directory).iterdir() if LIBRARY_PATTERN.fullmatch(path.name)]
    usable = [path for path in paths if os.path.isfile(path) and Path(path).resolve().parent.name != "stubs"]
    symlinks = {}
    for path in usable:
        target = os.path.normpath(os.path.join(directory, os.readlink(path))) if os.path.islink(path) else ""
        symlinks[os.path.basename(path)] = os.path.basename(target) if target in usable else path
    return symlinks


def create_tree(tree: Path, tensorrt: TensorrtInstallation, headers: Headers, symlinks: Symlinks) -> None:
    """Populate `tree`, then build and run a program that compares the library's version with the headers'."""
    write_headers(tree / "include", headers)
    for name, target in symlinks.items():
        replace_symlink(str(tree / "lib" / name), target)
    program, source = tree / "check", tree / "check.cpp"
    source.write_text(_CHECK_SOURCE)
    options = ["-Werror=non-virtual-dtor", "-o", str(program)]
    options += ["-L", str(tree / "lib"), "-lnvinfer", "-Wl,-rpath,$ORIGIN/lib"]
    status, output = Compiler().run_compiler(tree / "include", str(source), *options)
    if status != 0:
        raise ProvisioningError(
            f"A program does not build against TensorRT {tensorrt.version}: {find_first_error(output)}.",
            f"{_REINSTALL_REMEDY}, and the libraries that `ldd {tensorrt.lib}/libnvinfer.so` does not find.",
        )
    status, output = try_run([str(program)], timeout=300)
    versions = re.search(r"^versions (\d+) (\d+)$", output, re.MULTILINE)
    if status != 0 or not versions:
        raise ProvisioningError(
            f"A program linked to TensorRT exits with status {status}: {get_output_tail(output)}.",
            f"Install the libraries that `ldd {tensorrt.lib}/libnvinfer.so` does not find, then run `sudo ldconfig`.",
        )
    if versions[1] != versions[2]:
        raise ProvisioningError(
            f"The headers in {tensorrt.include} are of TensorRT {tensorrt.version} (number {versions[1]}), "
            f"but {(tree / 'lib/libnvinfer.so').resolve()} reports {versions[2]}.",
            f"{_REINSTALL_REMEDY}.",
        )
    program.unlink()
    source.unlink()
