"""The builds' scripts, run by bash."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.unit.paddle.boards import create_jetson_facts, create_rk3399_facts
from tests.unit.paddle.fixtures import create_repository, run_git
from tests.unit.recipes.boards import create_plan, run_step, write_file

FAKE_CMAKE = """#!/bin/sh
printf '%s\\0' "$@" > arguments
mkdir -p build && echo "$CACHE" > build/CMakeCache.txt
echo "$OUTPUT"
"""
GENCODE_OUTPUT = "-- NVCC_FLAGS_EXTRA:  -gencode arch=compute_53,code=sm_53\n"
TENSORRT_OUTPUT = "-- Current TensorRT header is /x/NvInfer.h. Current TensorRT version is v6. "


@pytest.fixture
def configure(tmp_path):
    """A function that returns whether the configure step passes, and cmake's defines."""
    write_file(tmp_path / "bin/cmake", FAKE_CMAKE).chmod(0o755)

    def run_configure(facts, output="", cache="WITH_GPU:BOOL=ON", **variables):
        build = create_plan("paddle", facts, **variables).build
        environment = {
            "PATH": f"{tmp_path}/bin:{os.environ['PATH']}",
            "PYTHON": sys.executable,
            "NEEDS": "/needs",
        }
        passed = run_step(
            build, "configure", tmp_path, CUDACXX="nvcc", OUTPUT=output, CACHE=cache, **environment
        )
        tokens = (tmp_path / "arguments").read_text().split("\0")
        return passed, dict(token[2:].split("=", 1) for token in tokens if token.startswith("-D"))

    return run_configure


def test_preview_defines_reach_cmake(configure):
    _, defines = configure(create_jetson_facts("4.3"), paddle_build_version="v2.0.0-alpha0")
    on, off = ({name for name, value in defines.items() if value == state} for state in ("ON", "OFF"))
    assert on == {"ON_INFER", "WITH_PYTHON", "WITH_GPU", "WITH_NV_JETSON"}
    assert off == {
        "WITH_TESTING",
        "WITH_NCCL",
        "WITH_AVX",
        "WITH_MKL",
        "WITH_MKLDNN",
        "WITH_XBYAK",
        "CCACHE_PATH",
    }
    assert (defines["PY_VERSION"], defines["TENSORRT_ROOT"]) == ("3.6", "/opt/edgelab/tensorrt")
    assert (defines["CUDA_ARCH_NAME"], defines["CUDA_ARCH_BIN"]) == ("Manual", "53")
    assert "CMAKE_CXX_FLAGS" not in defines
    assert Path(defines["PYTHON_INCLUDE_DIR"], "Python.h").exists()


@pytest.mark.parametrize(
    ("facts", "variables", "expected"),
    [
        (create_jetson_facts("4.3"), {}, {"WITH_TENSORRT": "ON", "WITH_ARM": None}),
        (create_jetson_facts("4.6"), {}, {"WITH_TENSORRT": "ON", "WITH_ARM": "ON", "CUDA_ARCH_BIN": "62"}),
        (create_jetson_facts("5.0.2"), {}, {"WITH_NVCC_LAZY": "OFF"}),
        (create_jetson_facts("6.2"), {}, {"WITH_ONEDNN": "OFF", "WITH_MKLDNN": None, "PY_VERSION": "3.10"}),
        (
            create_jetson_facts("6.2"),
            {"paddle_build_device": "cuda"},
            {"WITH_GPU": "ON", "WITH_TENSORRT": "OFF"},
        ),
        (
            create_jetson_facts("4.3"),
            {"paddle_build_nccl": True},
            {"WITH_NCCL": "ON", "NCCL_ROOT": "/needs/nccl"},
        ),
        (create_rk3399_facts("18.04"), {}, {"WITH_GPU": "OFF", "WITH_ARM": "ON", "WITH_NV_JETSON": None}),
        (create_jetson_facts("4.3"), {"paddle_build_defines": {"A": "$(false) 'b"}}, {"A": "$(false) 'b"}),
    ],
)
def test_defines_depend_on_version_and_device(configure, facts, variables, expected):
    _, defines = configure(facts, **variables)
    assert {name: defines.get(name) for name in expected} == expected


@pytest.mark.parametrize(
    ("output", "cache", "passes"),
    [
        (GENCODE_OUTPUT + TENSORRT_OUTPUT, "WITH_GPU:BOOL=ON", True),
        ("-- Added CUDA NVCC flags for: sm_53\n" + TENSORRT_OUTPUT, "WITH_GPU:BOOL=ON", True),
        (GENCODE_OUTPUT + "TensorRT is disabled.", "WITH_GPU:BOOL=ON", False),
        (GENCODE_OUTPUT + TENSORRT_OUTPUT, "WITH_GPU:STRING=OFF", False),
        (GENCODE_OUTPUT.replace("53", "50") + TENSORRT_OUTPUT, "WITH_GPU:BOOL=ON", False),
    ],
)
def test_configure_fails_without_gpu_support(configure, output, cache, passes):
    assert configure(create_jetson_facts("4.3"), output, cache)[0] == passes


@pytest.mark.parametrize(
    ("content", "passes"), [("WITH_GPU: ON\nWITH_TENSORRT: ON\n", True), ("WITH_GPU: ON\n", False)]
)
def test_install_checks_version_txt(tmp_path, content, passes):
    dist = tmp_path / "build/paddle_inference_install_dir"
    for name in ("paddle/lib/libpaddle_inference.so", "third_party/install/glog/lib/libglog.a"):
        write_file(dist / name)
    write_file(dist / "version.txt", content)
    write_file(tmp_path / "build/paddle_inference_c_install_dir/version.txt")
    write_file(tmp_path / "build/python/dist/paddlepaddle_gpu-2.4.2.whl")
    write_file(tmp_path / "bin/patchelf", "#!/bin/sh\n").chmod(0o755)
    environment = {
        "PATH": f"{tmp_path}/bin:{os.environ['PATH']}",
        "DESTDIR": tmp_path,
        "PREFIX": "/p",
        "OUT": tmp_path,
    }
    assert (
        run_step(create_plan("paddle", create_jetson_facts("4.6")).build, "install", tmp_path, **environment)
        == passes
    )
    assert (tmp_path / "p/lib/libpaddle_inference.so").exists()


@pytest.mark.parametrize(
    ("stack", "name"), [("paddle", "compile"), ("paddle", "inference library"), ("paddle_lite", "compile")]
)
def test_make_ignores_destdir(stack, name, tmp_path):
    tree = tmp_path / {"paddle": "build", "paddle_lite": "lite/build.lite.linux.armv8.gcc"}[stack]
    write_file(tree / "Makefile", 'all inference_lib_dist publish_inference:\n\techo "$(DESTDIR)/x" > path\n')
    run_step(create_plan(stack, create_jetson_facts("4.6")).build, name, tmp_path, DESTDIR="/staging")
    assert (tree / "path").read_text() == "/x\n"


@pytest.fixture
def fetch_submodules(tmp_path):
    """A function that runs the step on a copy, without history, of a repository whose submodule has a tag."""
    write_file(tmp_path / "gloo/version", "1")
    create_repository(tmp_path / "gloo", "v0.0.3")
    origin = create_repository(write_file(tmp_path / "origin/CMakeLists.txt").parent)
    run_git(origin, "submodule", "add", "--quiet", tmp_path / "gloo", "third_party/gloo")
    run_git(origin, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},third_party/openvino")
    run_git(origin, "config", "--file", ".gitmodules", "submodule.dropped.path", "third_party/dropped")
    run_git(origin, "add", ".gitmodules")
    run_git(origin, "commit", "--quiet", "--message=Add")
    run_git(origin, "tag", "v3.0.0")
    run_git(origin, "checkout-index", "--all", f"--prefix={tmp_path}/paddle/")
    build = create_plan("paddle", create_jetson_facts("6.2"), paddle_build_source=origin.as_uri()).build
    return lambda: run_step(build, "fetch the submodules", tmp_path, GIT_ALLOW_PROTOCOL="file")


def test_submodules_are_fetched_with_history(fetch_submodules, tmp_path):
    fetch_submodules()
    fetch_submodules()
    run_git(tmp_path / "paddle", "submodule", "sync", "--recursive")
    run_git(tmp_path / "paddle/third_party/gloo", "checkout", "--quiet", "v0.0.3")
    assert (tmp_path / "paddle/third_party/gloo/version").read_text() == "1"


def test_submodule_step_fails_if_tag_differs_from_source(fetch_submodules, tmp_path):
    write_file(tmp_path / "paddle/CMakeLists.txt", "what the controller pinned")
    with pytest.raises(subprocess.CalledProcessError):
        fetch_submodules()


def test_scripts_omit_source_password():
    build = create_plan(
        "paddle", create_jetson_facts("6.2"), paddle_build_source="https://me:secret@git.lab/Paddle"
    ).build
    assert not any("secret" in step.script for step in build.steps)


def test_lite_script_only_configures_and_reads_version_from_tag(tmp_path):
    write_file(
        tmp_path / "lite/lite/tools/build_linux.sh",
        'set -e\necho "$@" > arguments\ngit describe --tags --exact-match > version\n'
        "cmake ..\nmake publish_inference -j4\n",
    )
    build = create_plan(
        "paddle_lite", create_rk3399_facts("20.04"), paddle_lite_arguments="--with_cv=ON"
    ).build
    write_file(tmp_path / "bin/cmake", '#!/bin/sh\necho "$@" > defines\n').chmod(0o755)
    for name in ("tag", "tag", "configure"):
        run_step(build, name, tmp_path, PYTHON=sys.executable, PATH=f"{tmp_path}/bin:{os.environ['PATH']}")
    defines = (tmp_path / "lite/defines").read_text().split()
    assert {"..", f"-DPYTHON_EXECUTABLE={sys.executable}", "-DCCACHE_PATH=OFF"} <= set(defines)
    assert (tmp_path / "lite/version").read_text() == "v2.13-rc\n"
    assert (tmp_path / "lite/arguments").read_text() == (
        "--arch=armv8 --with_python=ON --python_version=3.8 --with_extra=ON --with_exception=ON --with_cv=ON\n"
    )
