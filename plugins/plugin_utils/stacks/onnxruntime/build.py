"""onnxruntime from source: upstream's build.sh configures and packages, and cmake compiles."""

import shlex
from collections.abc import Collection

from packaging.version import Version

from ....module_utils.core import paths
from ....module_utils.core.disks import GIB
from ....module_utils.system.facts.gather import BoardFacts
from ...settings import parsing
from ...settings.settings import Settings
from .. import options
from ..build import GPU_FIELDS, SYSTEM_FIELDS, Build, Source, Step, get_custom_source
from ..recipe import require_fact
from ..steps import create_version_check, render_pkg_config
from .dependencies import create_download_index

GIT_URL = "https://github.com/microsoft/onnxruntime"
EIGEN_GIT_URL = "https://gitlab.com/libeigen/eigen.git"
# By minimum version, the commit whose GitLab archive cmake/deps.txt names.
EIGEN_COMMITS = {
    (1, 16): "e7248b26a1ed53fa030c5c459f7ea095dfd276ac",
    (1, 21): "1d8b82b0740839c0de7f1242a3585e3390ff5f33",
    (1, 23): None,
}
BUILD_TREE = "onnxruntime/build/Linux/Release"
DEVICE_FIELDS = {"cpu": (), "cuda": (*GPU_FIELDS, "cudnn"), "tensorrt": (*GPU_FIELDS, "cudnn", "tensorrt")}
# Before 1.16 and since: core minutes, then GiB of disk and of a job's typical and peak memory.
ESTIMATES = {"cpu": ((150, 4, 1, 2), (300, 5, 1, 2)), "gpu": ((300, 6, 1, 3), (900, 10, 2, 6))}
# In 1.21, flash attention is 32 consecutive files. One took 3.4 GiB, and as long as 25 typical C++ files.
FLASH_ATTENTION_ESTIMATES = (1450, 10, 3, 6)
# Without them, the attention operators use their other kernels.
FLASH_ATTENTION_OPTIONS = ("onnxruntime_USE_FLASH_ATTENTION", "onnxruntime_USE_LEAN_ATTENTION")
# Arguments of build.sh that conflict with the steps below, and the variable to use instead.
RESERVED_FLAGS = {
    "--cmake_extra_defines": "ort_build_defines",
    "--parallel": "boards_build_jobs",
    "--use_cuda": "ort_build_device",
    "--use_tensorrt": "ort_build_device",
    "--build_dir": "boards_build_dir",
    "--config": "ort_build_defines",
    "--use_openmp": "ort_build_defines",
    **dict.fromkeys(("--update", "--build", "--clean", "--test")),
}


def create_source_build(
    version: str,
    device: str,
    facts: BoardFacts,
    settings: Settings,
    reason: str,
    prebuilt_hint: str,
    omit_flash_attention: bool,
) -> Build:
    """ort_build_defines overrides `omit_flash_attention`."""
    arguments = settings.get("ort_build_arguments", options.parse_arguments)
    options.reject_reserved("ort_build_arguments", (flag.split("=")[0] for flag in arguments), RESERVED_FLAGS)
    system_dependencies = settings.get("ort_build_system_dependencies", parsing.parse_boolean)
    release, on_gpu = Version(version).release[:2], device != "cpu"
    upstream = Source("onnxruntime", git=GIT_URL, ref=f"v{version}", submodules=(".",))
    eigen_commits = (commit for key, commit in reversed(EIGEN_COMMITS.items()) if release >= key)
    eigen = None if system_dependencies else next(eigen_commits, None)
    flags = " ".join([*_list_flags(release, device, facts), *map(shlex.quote, arguments)])
    defines = _get_defines(release, on_gpu, facts, settings)
    estimates = ESTIMATES["gpu" if on_gpu else "cpu"][release >= (1, 16)]
    if on_gpu and _has_flash_attention(release, facts, arguments):
        if omit_flash_attention:
            defines = dict.fromkeys(FLASH_ATTENTION_OPTIONS, "OFF") | defines
        if defines.get(FLASH_ATTENTION_OPTIONS[0], "ON").upper() in ("ON", "TRUE", "YES", "Y", "1"):
            estimates = FLASH_ATTENTION_ESTIMATES
    assignments = shlex.join(f"{name}={value}" for name, value in sorted(defines.items()))
    repairs_cub = on_gpu and Version(require_fact(facts, "cuda")) >= Version("13.2")
    environment = 'export NVCC_PREPEND_FLAGS="-I$PWD/cub-repairs"\n' if repairs_cub else ""
    environment += _render_include_path(release, device, facts)
    build_sh = f"{environment}bash onnxruntime/build.sh {flags}"
    wheel_script = (
        f'rm -rf {BUILD_TREE}/{{build,dist}}\n{build_sh} --build\ncp {BUILD_TREE}/dist/*.whl "$OUT"'
    )
    pkg_config = render_pkg_config("libonnxruntime", version, "onnxruntime", "include/onnxruntime")
    steps = [
        create_version_check("onnxruntime", version, "cat onnxruntime/VERSION_NUMBER", "ort_build_version"),
        eigen and _create_eigen_step(eigen),
        on_gpu and release < (1, 10) and DROP_FIXED_GPU_TARGETS,
        repairs_cub and REPAIR_CUB,
        # Old versions keep only the last --cmake_extra_defines.
        Step("configure", f"{build_sh} --update --cmake_extra_defines {assignments}"),
        # build.sh takes a job count only in newer versions, and some give each job as many nvcc threads.
        Step("compile", f'{environment}cmake --build {BUILD_TREE} --parallel "$JOBS"'),
        Step("wheel", wheel_script),
        Step("install", INSTALL_SCRIPT + pkg_config),
    ]
    custom_packages = settings.get("ort_build_packages", options.parse_debian_packages)
    minutes, disk, job_memory, peak_job_memory = estimates
    has_custom_options = bool(arguments or settings.get("ort_build_defines", options.parse_definitions))
    return Build(
        version=version,
        class_fields=(*SYSTEM_FIELDS, "python", *DEVICE_FIELDS[device]),
        sources=(
            get_custom_source(settings, "ort_build", upstream),
            *([Source("eigen", git=EIGEN_GIT_URL, ref=eigen, commit=eigen)] if eigen else []),
        ),
        steps=tuple(step for step in steps if isinstance(step, Step)),
        reason=reason,
        prebuilt_hint=prebuilt_hint,
        core_minutes=minutes,
        disk_bytes=disk * GIB,
        job_memory_bytes=job_memory * GIB,
        peak_job_memory_bytes=peak_job_memory * GIB,
        python_packages=_list_python_packages(release, require_fact(facts, "python")),
        # cmake patches some of the dependencies that it downloads.
        packages=("git", "patch", "zlib1g-dev", *custom_packages),
        tools=("cmake", "patch", *([f"{paths.CUDA}/bin/nvcc"] if on_gpu else [])),
        requires_tensorrt_tree=device == "tensorrt",
        download_index=None
        if system_dependencies
        else create_download_index(on_gpu, has_custom_options, eigen),
    )


def _has_flash_attention(release: tuple[int, ...], facts: BoardFacts, arguments: Collection[str]) -> bool:
    """Return whether upstream's cmake files would compile it for a GPU."""
    has_cuda_support = Version(require_fact(facts, "cuda")) >= Version("11.6")
    return release >= (1, 16) and has_cuda_support and "--disable_contrib_ops" not in arguments


def _list_flags(release: tuple[int, ...], device: str, facts: BoardFacts) -> list[str]:
    """Return build.sh's flags. An unknown flag is fatal and an unknown define is not, so prefer defines."""
    flags = ["--config Release --build_wheel --build_shared_lib --skip_submodule_sync"]
    if release >= (1, 16):
        flags.append("--compile_no_warning_as_error")
    if device != "cpu":
        cudnn = shlex.quote(f"/usr/lib/{facts['triplet']}")
        flags.append(f'--use_cuda --cuda_home "$CUDA_HOME" --cudnn_home {cudnn}')
    if device == "tensorrt":
        flags.append('--use_tensorrt --tensorrt_home "$TENSORRT_ROOT"')
    return flags


def _render_include_path(release: tuple[int, ...], device: str, facts: BoardFacts) -> str:
    """Return a script that adds to g++'s include path the headers that upstream's cmake files omit."""
    if device != "cpu" and Version(require_fact(facts, "cuda")).major >= 13:
        # CUDA 13 moved <cuda/std/...>, and only nvcc searches there by default.
        return 'export CPLUS_INCLUDE_PATH="$CUDA_HOME/include/cccl"\n'
    if device == "tensorrt" and (1, 9) <= release < (1, 15):
        # They compile TensorRT 8's parser, whose headers include CUDA's.
        return 'export CPLUS_INCLUDE_PATH="$CUDA_HOME/include"\n'
    return ""


def _get_defines(
    release: tuple[int, ...], on_gpu: bool, facts: BoardFacts, settings: Settings
) -> dict[str, str]:
    # Without it, libraries would search for each other in the build tree.
    defines = {"CMAKE_BUILD_RPATH_USE_ORIGIN": "ON"}
    if release >= (1, 8):
        # Earlier versions build their Python module only together with their tests.
        defines["onnxruntime_BUILD_UNIT_TESTS"] = "OFF"
    if release < (1, 16):
        defines["onnxruntime_DEV_MODE"] = "OFF"
    if release >= (1, 29):
        # build.sh would compile in reports to Microsoft.
        defines["onnxruntime_USE_TELEMETRY"] = "OFF"
    if settings.get("ort_build_debug_nodes", parsing.parse_boolean):
        defines["onnxruntime_DEBUG_NODE_INPUTS_OUTPUTS"] = "ON"
    if release >= (1, 14) and not settings.get("ort_build_system_dependencies", parsing.parse_boolean):
        # An installed protobuf or Eigen would override the version that the code was written for.
        defines["FETCHCONTENT_TRY_FIND_PACKAGE_MODE"] = "NEVER"
        defines["CMAKE_DISABLE_FIND_PACKAGE_Eigen3"] = "ON"
    if on_gpu:
        # Not through CMAKE_CUDA_FLAGS, to which early versions append without a space.
        defines["CMAKE_CUDA_ARCHITECTURES"] = require_fact(facts, "gpu_arch")
    if on_gpu and release < (1, 5):
        # They request the shared runtime from nvcc, and cmake from 3.17 would link the static one as well.
        defines["CMAKE_CUDA_RUNTIME_LIBRARY"] = "Shared"
    if on_gpu and release >= (1, 10):
        defines["onnxruntime_NVCC_THREADS"] = "1"
    return defines | settings.get("ort_build_defines", options.parse_definitions)


def _list_python_packages(release: tuple[int, ...], python: str) -> tuple[str, ...]:
    # 3.18 is the first with an aarch64 wheel, and cmake 4 rejects several of the dependencies.
    cmake = "3.18.4.post1" if release < (1, 5) else "3.28.4"
    numpy = "numpy<2" if release < (1, 19) else "numpy"
    if python == "3.6":
        # The wheel requires at least the numpy that it was built with, and 1.19.5 crashes on ARM.
        numpy = "numpy==1.19.4"
    # setup.py extends commands that later setuptools and wheel have dropped.
    return (f"cmake=={cmake}", numpy, "packaging", "setuptools<80", "wheel<0.46")


def _create_eigen_step(commit: str) -> Step:
    """Return a step that uses the checkout of `commit`: GitLab regenerates archives, changing their checksums."""
    script = f"""
awk -F';' -v OFS=';' '
  $1 == "eigen" && $2 ~ /{commit}|eigen-3.4.zip/ {{ $2 = ENVIRON["PWD"] "/eigen" }}
  {{ print }}' onnxruntime/cmake/deps.txt > deps.txt
mv deps.txt onnxruntime/cmake/deps.txt
"""
    return Step("use the fetched Eigen", script)


DROP_FIXED_GPU_TARGETS = Step(
    "drop the fixed GPU targets",
    "sed -i -E 's/ -gencode=arch=compute_[0-9]+,code=sm_[0-9]+//' onnxruntime/cmake/CMakeLists.txt",
)
# CUDA 13.2 specialises a template as ::cuda::name, which gcc rejects once onnxruntime's namespace cuda
# is in scope. Removing the leading :: does not help, since nvcc restores it.
REPAIR_CUB = Step(
    "repair copies of CUDA's headers",
    r"""
copies=$PWD/cub-repairs
cd "$CUDA_HOME/include/cccl"
for header in $(grep -rl '^struct ::cuda::proclaims' cub); do
  mkdir -p "$copies/${header%/*}"
  sed -zE 's/(template <[^\n]*>\n)struct ::cuda::(proclaims[^{]*\{\};)/namespace cuda {\n\1struct \2\n}/g' \
    "$header" > "$copies/$header"
done
""",
)
# The header layout of upstream's install target differs between versions.
INSTALL_SCRIPT = f"""
rm -rf "$DESTDIR$PREFIX"
mkdir -p "$DESTDIR$PREFIX"/{{lib,include}}
cp -P {BUILD_TREE}/libonnxruntime*.so* "$DESTDIR$PREFIX/lib"
cp -r onnxruntime/include/onnxruntime "$DESTDIR$PREFIX/include"
cd "$DESTDIR$PREFIX/include/onnxruntime"
find core -path 'core/session/*.h' -o -name '*_provider_factory.h' -o -name '*_provider_options.h' |
  sort | xargs -I HEADER ln -sf HEADER .
"""
