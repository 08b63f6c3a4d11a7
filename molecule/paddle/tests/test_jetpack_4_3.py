"""Paddle from source on JetPack 4.3: a fake source tree and TensorRT 6, with real cmake, nvcc and Python 3.6."""

import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from rig.cuda import install_toolkit
from rig.engine import DOCKER
from rig.fakes import tensorrt

from tests.unit.paddle.fixtures import create_repository, keep_python_3_6

BOARD = "old-nano"
SOURCE_DIRECTORY = Path(__file__).parents[1] / "source"
PREFIX = "/opt/edgelab/venv/opt/paddle"
DOWNGRADE_JETPACK = """
sed -i 's/REVISION: 7.1/REVISION: 3.1/' /etc/nv_tegra_release
rm -rf /usr/include/*/Nv* /usr/lib/*/libnv*.so* /usr/lib/python3.6/dist-packages/tensorrt*
cd /usr/local/cuda && rm version.json
echo 'CUDA Version 10.0.326' > version.txt
"""
PROGRAM = """
#include <paddle_inference_api.h>
#include <cstdio>
int main() { std::printf("%d", tensorrt_version()); }
"""


def copy_to_board(board, path, destination):
    subprocess.run([*DOCKER, "cp", path, f"{board.container}:{destination}"], check=True)


def normalize_output(run):
    return " ".join(run.output.split())


@pytest.fixture(scope="module")
def board(lab, tmp_path_factory):
    board, root = lab[BOARD], tmp_path_factory.mktemp("tensorrt")
    keep_python_3_6(board)
    board.run(DOWNGRADE_JETPACK)
    tensorrt.install_tensorrt(root, "6.0", "x86_64-linux-gnu", "g++", "3.6")
    copy_to_board(board, root / "usr", "/")
    board.run("ldconfig")
    # nvcc 10 is unavailable, and nvcc 12 still compiles for the Nano.
    install_toolkit(board)
    return board


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("state") / "store"


@pytest.fixture(scope="module")
def run_build(lab, board, store, tmp_path_factory):
    upstream = shutil.copytree(SOURCE_DIRECTORY, tmp_path_factory.mktemp("github") / "Paddle")
    create_repository(upstream, "v2.0.0-alpha0", "v2.0.1")
    default_variables = {
        "boards_mirrors": {"https://github.com/PaddlePaddle/": f"{upstream.parent.as_uri()}/"},
        "boards_keep_build_trees": True,
        "base_packages": ["pkgconf"],
    }
    return lambda **overrides: lab.playbook(
        "edgelab.boards.build", limit=BOARD, store=store, extra_vars={**default_variables, **overrides}
    )


@pytest.fixture(scope="module")
def built_wheel(run_build, board, store):
    """The version of the published how-to, unpacked on the board."""
    run = run_build(paddle_build_version="v2.0.0-alpha0")
    assert run.rc == 0
    (wheel,) = store.rglob("paddlepaddle_gpu-2.0.0a0-cp36-cp36m-linux_x86_64.whl")
    for file in (wheel, wheel.with_name("paddle.tar.gz")):
        copy_to_board(board, file, "/tmp/")
    board.run(f"mkdir -p {PREFIX} && tar -xf /tmp/paddle.tar.gz -C {PREFIX}")
    board.run(
        f"python3 -m zipfile -e /tmp/{wheel.name} /tmp/unzipped && mv /tmp/unzipped/*.data/purelib /tmp/wheel"
    )
    return wheel


def test_wheel_imports_and_loads_tensorrt_6(built_wheel, board):
    script = "cd /tmp/wheel && python3 -c 'import paddle; print(paddle.core.tensorrt_version)'"
    assert board.run(script).stdout == "6001\n"


def test_wheel_is_compiled_against_private_tree(built_wheel):
    assert (
        "TensorRT header is /opt/edgelab/tensorrt/include/" in built_wheel.with_name("build.log").read_text()
    )


def test_wheel_contains_code_for_board_gpu_only(built_wheel, board):
    listing = board.run("/usr/local/cuda/bin/cuobjdump /tmp/wheel/paddle/core.so").stdout
    assert set(re.findall(r"arch = (\w+)", listing)) == {"sm_53"}


def test_wheel_dependencies_are_stored_for_python_3_6(built_wheel, store):
    with zipfile.ZipFile(built_wheel) as wheel:
        metadata = wheel.read("paddlepaddle_gpu-2.0.0a0.dist-info/METADATA").decode()
    assert re.search(r"Requires-Dist: scipy ?;", metadata)
    assert "matplotlib" not in metadata
    stored_wheels = {"-".join(path.name.split("-")[:2]) for path in store.rglob("*.whl")}
    assert {"numpy-1.19.4", "protobuf-3.19.6", "scipy-1.5.4"} <= stored_wheels


def test_student_links_cpp_library(built_wheel, board, ssh):
    board.run("cat > /tmp/version.cc", stdin=PROGRAM)
    flags = f"$(PKG_CONFIG_PATH={PREFIX}/lib/pkgconfig pkg-config --cflags --libs paddle_inference)"
    assert ssh(BOARD, "student").check_output(f"g++ /tmp/version.cc {flags} && ./a.out") == "6001"
    assert board.run(f"find {PREFIX} -name '*.a'").stdout == ""


def test_manual_build_fails_with_unpatched_jetpack_headers(built_wheel, board):
    # Reuse the role's build tree and tools, and change only TENSORRT_ROOT.
    manual_build = board.run(
        """
        cd "$(dirname "$(find /var/lib/edgelab-build -path '*/build/CMakeCache.txt')")"
        owner=$(stat -c %U .) cmake=$(sed -n 's/^CMAKE_COMMAND:INTERNAL=//p' CMakeCache.txt)
        runuser -u "$owner" -- "$cmake" -U 'TENSORRT_*' -DTENSORRT_ROOT=/usr .
        runuser -u "$owner" -- env CCACHE_DISABLE=1 make engine
        """,
        check=False,
    )
    assert manual_build.returncode != 0
    assert "TensorRT header is /usr/include/x86_64-linux-gnu/" in manual_build.stdout
    assert re.search(
        r"IPluginFactory.* non-virtual destructor \[-Werror=non-virtual-dtor\]", manual_build.stderr
    )


def test_pinned_version_fails_at_configure_without_tensorrt(run_build, store):
    run = run_build(paddle_build_defines="-DTENSORRT_ROOT=/usr/local/TensorRT")
    assert run.rc != 0
    assert "paddle 2.0.1" in run.output
    assert "configure step did not find TensorRT, so nothing was compiled" in normalize_output(run)
    (log,) = (path.read_text() for path in store.glob("logs/paddle-*.log"))
    assert "TensorRT is disabled" in log
    assert "Build files have been written" in log
    assert "Building CXX" not in log
