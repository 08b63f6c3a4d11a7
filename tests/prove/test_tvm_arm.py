"""Real TVM, a pretrained ResNet-18 and a real MXNet checkpoint, on an arm64 and an armhf RK3399."""

import re
from pathlib import Path

import pytest
from rig.lab import Lab

from tests.unit.tvm import examples
from tests.unit.tvm.examples import (
    BUILD_PROGRAM,
    ONNX_PACKAGES,
    PREFIX,
    VENV,
    copy_to_board,
    ensure_generated_files,
    provision_models,
    read_floats,
)
from tools.conda import ensure_conda_prefix

DATA_DIRECTORY = Path(__file__).with_name("tvm")
MACHINES = {"armhf": "ARM", "arm64": "AArch64"}
# Makes the second core a big one.
MAKE_BIG_CORE_SCRIPT = """
cd /sys/devices/system/cpu
ln -sfn ../cpufreq/policy4 cpu1/cpufreq
echo 0-1 > online
"""
THREADS_SCRIPT = """
import edgelab_tvm, os
edgelab_tvm.load("face").run_bytes([open("/tmp/face.bin", "rb").read()])
print(*os.sched_getaffinity(0), edgelab_tvm.use_threads(), edgelab_tvm.use_threads(2))
"""


@pytest.fixture(scope="module")
def resnet():
    return ensure_generated_files(
        DATA_DIRECTORY / "write_resnet.py", *ONNX_PACKAGES, "huggingface-hub", "safetensors"
    )


@pytest.fixture(scope="module")
def mxnet():
    return ensure_generated_files(DATA_DIRECTORY / "write_mxnet.py", "mxnet==1.9.1", "numpy==1.23.5")


@pytest.fixture(scope="module", params=MACHINES)
def user_land(request):
    return request.param


@pytest.fixture(scope="module")
def board(user_land, resnet, mxnet):
    face = {"symbol": mxnet / "model-symbol.json", "params": mxnet / "model-0000.params"}
    models = [
        resnet / "resnet18.onnx",
        {"name": "face", **face, "inputs": {"data": [1, 3, 28, 28]}},
        examples.ensure_onnx_examples() / "mixed.onnx",
    ]
    with Lab(DATA_DIRECTORY / f"{user_land}.yml") as lab:
        assert provision_models(lab, models).rc == 0
        copy_to_board(
            lab["firefly"], examples.EXAMPLES_DIRECTORY / "infer.cc", resnet / "image.bin", mxnet / "face.bin"
        )
        lab["firefly"].run(f"{BUILD_PROGRAM} -o /tmp/infer")
        yield lab["firefly"]


def assert_close(title, output, expected):
    differences = [abs(float(a) - b) for a, b in zip(output.split(), read_floats(expected), strict=True)]
    print(f"{title}: the maximum difference is {max(differences):.2g}")
    assert all(difference < 1e-3 for difference in differences)


def test_checkpoint_matches_mxnet_embedding(board, user_land, mxnet):
    output = board.run(f"/tmp/infer {PREFIX}/models/face /tmp/face.bin").stdout
    assert_close(f"The MXNet model on {user_land}", output, mxnet / "embedding.bin")


def test_binaries_match_architecture_and_glibc_2_17(board, user_land):
    output = board.run(f"readelf -hV {PREFIX}/lib/*.so {PREFIX}/models/*/model.so").stdout
    assert re.findall(r"Machine: +(.*)", output) == [MACHINES[user_land]] * 4
    versions = set(re.findall(r"Name: (\w+)_([\d.]+)", output))
    assert {library for library, _ in versions} == {"GLIBC"}
    assert max(int(number.split(".")[1]) for _, number in versions) <= 17


def test_models_import_only_runtime_and_glibc_symbols(board):
    """Any other name would bind to whatever the program has loaded, perhaps with another calling convention."""
    symbols = board.run(f"readelf -W --dyn-syms {PREFIX}/models/*/model.so").stdout
    undefined = re.findall(r"GLOBAL +DEFAULT +UND (\S+)", symbols)
    assert undefined
    assert [name for name in undefined if not name.startswith("TVM") and "@GLIBC_" not in name] == []


def test_resnet_matches_onnxruntime_scores(board, user_land, resnet):
    output = board.run(f"/tmp/infer {PREFIX}/models/resnet18 /tmp/image.bin").stdout
    assert_close(f"ResNet-18 on {user_land}", output, resnet / "scores.bin")


def test_runtime_runs_on_glibc_2_17(board, user_land, mxnet):
    if user_land == "armhf":
        pytest.skip("conda-forge has no old glibc for armhf.")
    sysroot = ensure_conda_prefix("sysroot-aarch64", ["sysroot_linux-aarch64=2.17"])
    # The directory keeps its name, since the loader is a symlink through ../lib64.
    copy_to_board(board, sysroot / "aarch64-conda-linux-gnu/sysroot/lib64")
    # The private Python is the only available program that runs on it.
    python = f"/tmp/lib64/ld-linux-aarch64.so.1 --library-path /tmp/lib64 $(readlink -f {VENV}/bin/python)"
    script = """
import edgelab_tvm, os
assert os.confstr("CS_GNU_LIBC_VERSION") == "glibc 2.17"
print(*memoryview(edgelab_tvm.load("face").run_bytes([open("/tmp/face.bin", "rb").read()])[0].data).cast("f"))
"""
    command = f"PYTHONPATH=$(echo {VENV}/lib/python3.*/site-packages) {python} -"
    assert_close("On glibc 2.17", board.run(command, stdin=script).stdout, mxnet / "embedding.bin")


def test_default_affinity_is_big_cores(board):
    board.run(MAKE_BIG_CORE_SCRIPT)
    assert board.run(f"{VENV}/bin/python -", stdin=THREADS_SCRIPT).stdout.split() == ["1", "1", "2"]
