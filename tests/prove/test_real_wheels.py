"""Large wheels from PyPI, 3 GB in all."""

import subprocess
import sys
from dataclasses import replace

import pytest
from ansible_collections.edgelab.boards.plugins.plugin_utils.verification.target import Target
from ansible_collections.edgelab.boards.plugins.plugin_utils.verification.wheel import verify_wheel

from tests.unit.verify.builders import NANO, ORIN, RK3399, get_failed_checks, join_messages
from tests.unit.verify.pypi import ARM, COMPATIBLE, X86, Case, assert_expected_results, download_wheel

ARM_28, ARM_34 = "manylinux_2_28_aarch64", "manylinux_2_34_aarch64"
WRONG_ARCHITECTURE = ("tags architecture",) * 3
ORT_1_18 = Case("onnxruntime-gpu==1.18.0", "3.10", "manylinux_2_28_x86_64", *WRONG_ARCHITECTURE)
ORT_1_29 = Case(
    "onnxruntime-gpu==1.29.0", "3.12", ARM_34, "tags symbols gpu", "tags libraries gpu", "tags gpu"
)
ORT_1_32 = Case("onnxruntime-gpu==1.32.0", "3.12", ARM_34, "tags symbols gpu", "tags libraries", "tags gpu")
PADDLE_CPU = Case("paddlepaddle==3.2.2", "3.10", ARM, "tags gpu", "gpu", "tags")
PADDLE_GPU = Case("paddlepaddle-gpu==2.4.2", "3.8", "manylinux1_x86_64", *WRONG_ARCHITECTURE)
CASES = [
    Case("numpy==1.19.4", "3.6", ARM, COMPATIBLE, "tags", "tags"),
    Case("numpy==1.24.4", "3.8", ARM, "tags", "tags", COMPATIBLE),
    Case("numpy==1.26.4", "3.10", ARM, "tags", COMPATIBLE, "tags"),
    Case("numpy==1.26.4", "3.10", "musllinux_1_1_aarch64", *("tags libraries",) * 3),
    Case("numpy==1.26.4", "3.12", X86, *WRONG_ARCHITECTURE),
    Case("onnxruntime==1.16.3", "3.8", ARM, "tags gpu", "tags gpu", COMPATIBLE),
    Case("onnxruntime==1.23.2", "3.10", ARM_28, "tags gpu", "gpu", "tags"),
    ORT_1_18,
    ORT_1_29,
    ORT_1_32,
    # It contains an x86-64 LAPACK.
    Case("paddlepaddle==2.6.2", "3.8", ARM, "tags gpu", "tags gpu", COMPATIBLE),
    PADDLE_CPU,
    PADDLE_GPU,
    # Its optional CUDA runtime is for CUDA 13.
    Case("apache-tvm==0.27.0.post1", "3.10", ARM_28, "tags", COMPATIBLE, "tags"),
    Case("apache-tvm-ffi==0.1.16", "3.10", ARM_28, "tags", COMPATIBLE, "tags"),
    Case("nvidia-nccl-cu12==2.26.5", "3.10", ARM, "gpu", "gpu", "gpu"),
    # It has sm_87 code, and loads CUDA's libraries only when they are used.
    Case("cupy-cuda12x==13.3.0", "3.10", ARM, "tags gpu", COMPATIBLE, "tags gpu"),
    Case("torch==1.10.2", "3.6", ARM, "gpu", "tags gpu", "tags"),
    # It links torch's libraries, and has no CUDA code.
    Case("torchvision==0.11.3", "3.6", ARM, "gpu", "tags gpu", "tags"),
    Case("cmake==3.28.4", "3.6", ARM, COMPATIBLE, COMPATIBLE, COMPATIBLE),
    Case("xgboost==2.1.4", "3.10", ARM_28, "tags", COMPATIBLE, COMPATIBLE),
    # These boards have no libGL.
    Case("opencv-python==4.10.0.84", "3.10", ARM, "tags libraries", "libraries", "libraries"),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_expected_results(case):
    assert_expected_results(case)


@pytest.mark.parametrize(
    ("case", "board"),
    [(PADDLE_CPU, ORIN), (Case("torch==1.10.2", "3.6", ARM, "", "", ""), NANO)],
    ids=["paddle", "torch"],
)
def test_cpu_builds_pass_when_gpu_is_not_required(case, board):
    assert verify_wheel(download_wheel(*case[:3]), board, gpu_required=False).errors == []


def test_only_onnxruntime_1_32_runs_on_orin_with_cuda_13():
    orin = Target(arch="aarch64", python="3.12", glibc="2.39", gpu_arch="87", cuda="13.2", cudnn="9.20.0")
    assert get_failed_checks(verify_wheel(download_wheel(*ORT_1_29[:3]), orin)) == {"gpu"}
    assert verify_wheel(download_wheel(*ORT_1_32[:3]), orin).errors == []
    assert "without TensorRT" in join_messages(
        verify_wheel(download_wheel(*ORT_1_32[:3]), orin, needs_tensorrt=True).errors
    )


def test_cudnn_8_wheel_is_rejected_with_cudnn_9():
    pc = Target(arch="x86_64", python="3.10", gpu_arch="86", cuda="11.8", cudnn="8.9.2", tensorrt="10.0.1")
    path = download_wheel(*ORT_1_18[:3])
    assert verify_wheel(path, pc, needs_tensorrt=True).errors == []
    (finding,) = verify_wheel(path, replace(pc, cudnn="9.3.0")).errors
    assert finding.check == "libraries"
    assert "libcudnn.so.8" in finding.message


def test_paddle_has_tensorrt_support_without_linking_it():
    pc = Target(arch="x86_64", python="3.8", gpu_arch="75", cuda="10.2")
    assert verify_wheel(download_wheel(*PADDLE_GPU[:3]), pc, needs_tensorrt=True).errors == []
    cpu_build = verify_wheel(
        download_wheel(*PADDLE_CPU[:3]), replace(RK3399, python="3.10"), needs_tensorrt=True
    )
    assert "without TensorRT" in join_messages(cpu_build.errors)


def test_peak_memory_is_below_300_mb_for_887_mb_wheel():
    path = download_wheel("torch==1.13.1", "3.10", "manylinux1_x86_64")
    arguments = f"path='{path}' target='arch=x86_64 python=3.10 gpu_arch=86'"
    command = [sys.executable, "-m", "ansible", "adhoc", "localhost", "-m", "edgelab.boards.wheel_verify"]
    # From a fresh parent, since a child's peak starts at its parent's size.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", measure, *command, "-a", arguments], stdin=subprocess.DEVNULL, text=True
    )
    assert "sm_86" in output
    assert int(output.split()[-1]) * 1024 < 300e6
