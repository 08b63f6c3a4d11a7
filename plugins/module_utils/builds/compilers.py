"""The compilers that a build's steps find on their PATH."""

import os
import re
import shlex
import sys
from importlib.abc import InspectLoader
from types import ModuleType
from typing import Dict, cast

from ..core.commands import run_command
from ..core.files import read_text, write_text
from ..core.paths import CUDA
from ..system.build_paths import BuildPaths
from ..system.build_types import BuildPlan
from . import nvcc_jobs
from .distcc import Distcc, count_preprocessor_slots, format_local_hosts

_COMPILER_NAMES = {"cc": "gcc", "gcc": "gcc", "c++": "g++", "g++": "g++"}
# cmake compiles tiny probes here, serially. They never hit the cache, and distccd responds only once a second.
_PROBE_DIRECTORIES = "*/CMakeFiles/CMakeScratch/* | */CMakeFiles/CMakeTmp | */CMakeFiles/*/CompilerId*"
# `distcc env` runs any command in one of the builder's slots. Its compilers must not request another slot.
_NVCC_LAUNCHER = """unset CCACHE_PREFIX
case " $* " in
  *" --version "*) exec "$@" ;;
  *" -M "* | *" -E "*) {preprocessor_hosts} exec {client} env "$@" ;;
esac
{distribution}{local_hosts} exec {client} env"""
_NVCC_DISTRIBUTION = """job=$(mktemp -d) || exit
if object=$({python} -IS {splitter} "$job" {cuda} {compilers} "$@"); then
  DISTCC_HOSTS={hosts} {client} {shell} "$job"/{job_name} -c -o "$object"
  status=$?
  rm -r "$job"
  exit $status
fi
rm -r "$job"
"""


def get_compiler_path(triplet: str, compiler: str = "g++") -> str:
    """A native and a cross compiler are both installed under this name."""
    return f"/usr/bin/{triplet}-{compiler}"


def get_compiler_version(triplet: str, *launcher: str) -> str:
    # gcc uses the first of these flags that it supports.
    return run_command([*launcher, get_compiler_path(triplet), "-dumpfullversion", "-dumpversion"]).strip()


def get_plan_compiler(plan: BuildPlan, compiler: str = "g++") -> str:
    return get_compiler_path(plan["triplet"], compiler) + plan.get("compiler_suffix", "")


def select_compiler_suffix(triplet: str, cuda_home: str = CUDA) -> str:
    """Return "" if nvcc accepts the default gcc, or else the suffix of the newest that it does, such as "-8"."""
    limit = re.search(r"(?m)^#if __GNUC__ > (\d+)", read_text(f"{cuda_home}/include/crt/host_config.h") or "")
    if limit and int(get_compiler_version(triplet).partition(".")[0]) > int(limit.group(1)):
        return f"-{limit.group(1)}"
    return ""


def read_module_source(module: ModuleType) -> str:
    return cast(InspectLoader, module.__loader__).get_source(module.__name__) or ""


def prepare_compilers(plan: BuildPlan, distcc: Distcc, jobs: int, slots: int) -> Dict[str, str]:
    """Write the compiler wrappers, and return their environment. `slots` is the job count for helpers."""
    paths = BuildPaths.from_plan(plan)
    # distcc recognizes only two such flags, so -mcpu=native would compile for the helper's CPU.
    native_guard = f'case "$*" in *" -m"*=native* | -m*=native*) {format_local_hosts(jobs)} ;; esac\n'
    scripts = {}
    for name, compiler in _COMPILER_NAMES.items():
        path = shlex.quote(get_plan_compiler(plan, compiler))
        probe_guard = f'case "$PWD" in {_PROBE_DIRECTORIES}) exec {path} "$@" ;; esac\n'
        scripts[name] = probe_guard + (native_guard if slots else "") + f"exec ccache {path}"
    # cmake caches the launcher, so there is one even while no helper is in use.
    scripts["launch-nvcc"] = _prepare_nvcc_launcher(plan, distcc, jobs) if slots else "exec"
    # Not named nvcc: projects derive the toolkit's directory from the one on PATH.
    nvcc, nvcc_wrapper = CUDA + "/bin/nvcc", paths.wrappers + "/wrapped-nvcc"
    scripts["wrapped-nvcc"] = f"exec {shlex.quote(paths.wrappers)}/launch-nvcc {nvcc}"
    # For cmake's FindCUDA, and for makefiles, which both ignore the launcher.
    nvcc_overrides = {"CUDA_NVCC_EXECUTABLE": nvcc_wrapper, "MAKEFLAGS": f"-- NVCC={nvcc_wrapper}"}
    for name, command in scripts.items():
        write_text(os.path.join(paths.wrappers, name), f'#!/bin/sh\n{command} "$@"\n', 0o755)
    return {
        "CC": paths.wrappers + "/gcc",
        "CXX": paths.wrappers + "/g++",
        "CUDACXX": nvcc,
        "CMAKE_CUDA_COMPILER_LAUNCHER": paths.wrappers + "/launch-nvcc",
        "CCACHE_DIR": paths.ccache,
        "CCACHE_BASEDIR": paths.work,
        "CCACHE_COMPRESS": "1",
        "CCACHE_COMPRESSLEVEL": "1",
        "CCACHE_MAXSIZE": f"{plan['ccache_size'] // 1024**2}Mi",
        **(distcc.get_environment(jobs) if slots else {}),
        **(nvcc_overrides if slots and os.path.exists(nvcc) else {}),
    }


def _prepare_nvcc_launcher(plan: BuildPlan, distcc: Distcc, jobs: int) -> str:
    wrappers, hosts = BuildPaths.from_plan(plan).wrappers, distcc.format_hosts(jobs, for_cuda=True)
    client, distribution = shlex.quote(distcc.client), ""
    if hosts:
        write_text(wrappers + "/nvcc_jobs.py", read_module_source(nvcc_jobs))
        compilers = []
        for name, compiler in _COMPILER_NAMES.items():
            path = get_plan_compiler(plan, compiler)
            compilers += [os.path.realpath(f"{wrappers}/{name}"), path, os.path.realpath(path), path]
        distribution = _NVCC_DISTRIBUTION.format(
            python=shlex.quote(sys.executable),
            splitter=shlex.quote(wrappers + "/nvcc_jobs.py"),
            cuda=CUDA,
            compilers=shlex.quote(":".join(compilers)),
            hosts=shlex.quote(hosts),
            client=client,
            shell=nvcc_jobs.SHELL,
            job_name=nvcc_jobs.JOB_NAME,
        )
    return _NVCC_LAUNCHER.format(
        preprocessor_hosts=format_local_hosts(count_preprocessor_slots(jobs)),
        local_hosts=format_local_hosts(jobs),
        client=client,
        distribution=distribution,
    )
