"""onnx-tensorrt: the ONNX parser in the revision for the board's TensorRT, beside TensorRT's bundled one."""

from dataclasses import replace

from packaging.version import Version

from ....module_utils.core import paths
from ....module_utils.core.disks import GIB, MIB
from ....module_utils.core.errors import ProvisioningError
from ....module_utils.system.facts.gather import BoardFacts
from ....module_utils.system.facts.nvidia import ACTIVE_RELEASE, TENSORRT_RELEASES
from ...core.errors import MissingSoftwareError
from ...settings import parsing
from ...settings.settings import Settings
from ...verification.target import parse_version
from .. import options
from ..build import GPU_FIELDS, SYSTEM_FIELDS, Build, Source, Step, get_custom_source
from ..recipe import Installation, InstallPlan, Recipe, require_fact
from ..tensorrt.recipe import Tensorrt, predict_tensorrt_version, select_tensorrt_device
from . import dependencies
from .dependencies import CMAKE_PIN, PRIVATE_DIRECTORY, create_cmake_steps

GIT_URL = "https://github.com/onnx/onnx-tensorrt"
ONNX_GIT_URL = "https://github.com/onnx/onnx"
ONNX_PATH = "onnx-tensorrt/third_party/onnx"
# Upstream's branch for each TensorRT. From 10 on, each X.Y has an X.Y-GA.
BRANCHES = {
    **{release: release for release in ("5.1", "6.0", "7.0", "7.1")},
    "7.2": "7.2.1",
    **{release: f"{release}-GA" for release in ("8.0", "8.2", "8.4", "8.5", "8.6")},
}
# Earlier cmake projects require nvcc and cuDNN, and 5.1 contains kernels.
CUDA_PROJECT_BEFORE = (7, 1)
PROTOBUF_PREFIX = f"$NEEDS/protobuf/{PRIVATE_DIRECTORY}"
# Old revisions omit CUDA's include path, and onnx uses the first protoc on PATH.
ENVIRONMENT_SCRIPT = f'export CPLUS_INCLUDE_PATH="$CUDA_HOME/include" PATH="{PROTOBUF_PREFIX}/bin:$PATH"\n'
# Later revisions for TensorRT 10 need a header of the Python plugins, whose path varies by release.
PYTHON_HEADERS_SCRIPT = f"""
python_headers="$TENSORRT_ROOT/include"
for folder in "$TENSORRT_ROOT/include/impl" {TENSORRT_RELEASES}/{ACTIVE_RELEASE}/python/include/impl; do
    [ ! -d "$folder" ] || python_headers="$folder"
done
"""
DEFINES = {
    "TENSORRT_ROOT": "$TENSORRT_ROOT",
    "TENSORRT_INCLUDE_DIR": "$TENSORRT_ROOT/include",
    "TENSORRT_PYTHON_INCLUDE_DIR": "$python_headers",
    "CUDA_TOOLKIT_ROOT_DIR": "$CUDA_HOME",
    "PYTHON_EXECUTABLE": "$PYTHON",
    # All of protobuf from one prefix: the system may have another, and so may TensorRT's tarball.
    "CMAKE_PREFIX_PATH": PROTOBUF_PREFIX,
    "Protobuf_INCLUDE_DIR": f"{PROTOBUF_PREFIX}/include",
    "Protobuf_LIBRARY": f"{PROTOBUF_PREFIX}/lib/libprotobuf.a",
    "Protobuf_PROTOC_EXECUTABLE": f"{PROTOBUF_PREFIX}/bin/protoc",
    "ONNX_CUSTOM_PROTOC_EXECUTABLE": f"{PROTOBUF_PREFIX}/bin/protoc",
}
# Later revisions leave TensorRT's symbols to whichever program loads the parser.
UNLINKED_FROM = (8, 6)
LINKER_FLAGS = "-L$TENSORRT_ROOT/lib -Wl,--push-state,--no-as-needed,-lnvinfer,-lnvinfer_plugin,--pop-state"
# Later revisions install no header. The archive is of no use without the onnx that was compiled for it.
POST_INSTALL_SCRIPT = f"""
install -D -m 644 onnx-tensorrt/NvOnnxParser.h "$DESTDIR$PREFIX/{PRIVATE_DIRECTORY}/include/NvOnnxParser.h"
rm -f "$DESTDIR$PREFIX/{PRIVATE_DIRECTORY}"/lib/libnvonnxparser*_static.a
"""


class OnnxTensorrt(Recipe):
    name = "onnx_tensorrt"
    dependencies = ("tensorrt",)
    smoke_test_path = Tensorrt().smoke_test_path
    installed_bytes = 150 * MIB

    def create_plan(self, facts: BoardFacts, settings: Settings) -> InstallPlan:
        tensorrt = predict_tensorrt_version(facts, settings)
        if not facts["gpu_arch"]:
            raise ProvisioningError("onnx_tensorrt needs an NVIDIA GPU.", "Remove it from boards_stacks.")
        if parse_version(tensorrt) < CUDA_PROJECT_BEFORE and not facts["cudnn"]:
            raise MissingSoftwareError(
                f"onnx-tensorrt for TensorRT {tensorrt} needs cuDNN's headers, which are missing.",
                "Install cuDNN's development package.",
            )
        sources = _select_sources(tensorrt, settings)
        protobuf = dependencies.create_protobuf_build(tensorrt, settings)
        googletest = settings.get("onnx_tensorrt_googletest", parsing.parse_boolean)
        return InstallPlan(
            select_tensorrt_device(settings),
            tensorrt,
            build=_create_build(tensorrt, sources, protobuf, facts, settings),
            parts=(protobuf, *([dependencies.create_googletest_build(settings)] if googletest else [])),
            details=settings.get_optional("onnx_tensorrt_python_onnx", parsing.parse_version),
        )

    def get_installation(self, plan: InstallPlan, version: str, facts: BoardFacts) -> Installation:
        onnx: str | None = plan.details  # the version of the Python package
        parser = f"opt/{self.name}/{PRIVATE_DIRECTORY}/lib/libnvonnxparser.so"
        modules = ["onnx"] if onnx else []
        argument = {"device": plan.device, "version": version, "parser": parser, "modules": modules}
        return Installation(
            smoke_test_argument=argument,
            requirements=(f"onnx=={Version(onnx).base_version}.*",) if onnx else (),
            # Before 1.13, onnx's generated code and its use of numpy are too old for later releases of either.
            constraints=("protobuf<3.21", "numpy<1.24") if onnx and Version(onnx) < Version("1.13") else (),
        )


def _select_sources(tensorrt: str, settings: Settings) -> tuple[Source, ...]:
    release = tensorrt.rpartition(".")[0]
    branch = f"{release}-GA" if parse_version(release)[0] == 10 else BRANCHES.get(release)
    # Each revision pins its onnx as a submodule.
    upstream = Source("onnx-tensorrt", git=GIT_URL, ref=branch, submodules=("third_party/onnx",))
    parser = get_custom_source(settings, "onnx_tensorrt", upstream)
    if parser.git and not parser.ref:
        raise ProvisioningError(
            f"No revision of onnx-tensorrt is known to work with TensorRT {tensorrt}.",
            f"Use TensorRT {', '.join(BRANCHES)} or 10, or set a revision in onnx_tensorrt_source_ref.",
        )
    onnx = get_custom_source(settings, "onnx_tensorrt_onnx", Source(ONNX_PATH, git=ONNX_GIT_URL))
    if not onnx.git or onnx.ref:
        return replace(parser, submodules=()), onnx
    if onnx.git != ONNX_GIT_URL:
        remedy = "Set a tag or a commit in onnx_tensorrt_onnx_source_ref."
        raise ProvisioningError("onnx_tensorrt_onnx_source is a repository.", remedy)
    return (parser,)


def _create_source_check(tensorrt: str) -> Step:
    major = parse_version(tensorrt)[0]
    has_onnx = (
        r"^It has onnx [0-9]",
        "The source's third_party/onnx is empty, as it is in GitHub's archives.",
        "Set onnx_tensorrt_onnx_source to that revision's onnx, or use a git URL as the source.",
    )
    has_version = (
        rf"^It is version {major}$",
        f"The source is not the onnx-tensorrt for TensorRT {major}.",
        "Use the branch for this TensorRT, or leave onnx_tensorrt_source and onnx_tensorrt_source_ref empty.",
    )
    script = f"""
echo "It is version $(sed -nE 's/^set\\(ONNX2TRT_MAJOR +([0-9]+).*/\\1/p' onnx-tensorrt/CMakeLists.txt)"
echo "It has onnx $(cat {ONNX_PATH}/VERSION_NUMBER)"
"""
    # The parser has had TensorRT's version since 6.
    checks = (has_onnx, has_version) if major >= 6 else (has_onnx,)
    return Step("check the source", script, output_checks=checks)


def _create_build(
    tensorrt: str, sources: tuple[Source, ...], protobuf: Build, facts: BoardFacts, settings: Settings
) -> Build:
    uses_nvcc = parse_version(tensorrt) < CUDA_PROJECT_BEFORE
    defines = dict(DEFINES)
    if uses_nvcc:
        defines["GPU_ARCHS"] = require_fact(facts, "gpu_arch")
    if parse_version(tensorrt) >= UNLINKED_FROM:
        defines["CMAKE_SHARED_LINKER_FLAGS"] = LINKER_FLAGS
    custom_defines = settings.get("onnx_tensorrt_defines", options.parse_definitions)
    configure, compile_step, install = create_cmake_steps("onnx-tensorrt", defines, custom_defines)
    detected_tensorrt = (
        "Found TensorRT headers at",
        "cmake stopped before it searched for TensorRT, as it does when it finds no cuDNN.",
        "Install cuDNN's development package, or set CUDNN_ROOT_DIR in onnx_tensorrt_defines.",
    )
    configure_script = ENVIRONMENT_SCRIPT + PYTHON_HEADERS_SCRIPT + configure.script
    return Build(
        version=tensorrt,
        class_fields=(*SYSTEM_FIELDS, *GPU_FIELDS, "cudnn", "tensorrt"),
        sources=sources,
        steps=(
            _create_source_check(tensorrt),
            Step("configure", configure_script, output_checks=(detected_tensorrt,)),
            Step("compile", ENVIRONMENT_SCRIPT + compile_step.script),
            Step("install", install.script + POST_INSTALL_SCRIPT),
        ),
        reason="onnx-tensorrt has no official binaries apart from TensorRT's bundled parser.",
        core_minutes=40,
        disk_bytes=1 * GIB,
        job_memory_bytes=700 * MIB,
        peak_job_memory_bytes=2 * GIB,
        python_packages=(CMAKE_PIN,),
        tools=(f"{paths.CUDA}/bin/nvcc",) if uses_nvcc else (),
        requires_tensorrt_tree=True,
        dependencies=(protobuf,),
    )
