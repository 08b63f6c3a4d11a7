"""Real onnxruntime for an Orin's GPU, from Debian's source package, with real nvcc and cuDNN.

hosts.yml lists the cuts. With KEEP=1 the lab stays, and the next run resumes its build. The boards have no
GPU, so the smoke test on CUDA has to fail there, and no kernel runs.
"""

import json
import re
from pathlib import Path

import pytest
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.onnxruntime.build import ESTIMATES

from tests.prove.kept_lab import open_kept_lab
from tests.prove.onnxruntime_cuda.boards import install_cuda, prepare_builder
from tests.prove.onnxruntime_cuda.build_profile import format_profile, parse_commands, parse_steps
from tools.debian import ensure_debian_source

VENV = "/opt/edgelab/venv"
BUILD_TREE = "/var/lib/edgelab-build/onnxruntime-*/work/sources/onnxruntime/build/Linux/Release"


@pytest.fixture(scope="module")
def lab():
    def prepare_boards(lab):
        install_cuda(lab["builder"])
        prepare_builder(lab["builder"])

    with open_kept_lab(Path(__file__).with_name("hosts.yml"), prepare_boards) as lab:
        yield lab


@pytest.fixture(scope="module")
def variables():
    return {"ort_build_source": ensure_debian_source("onnxruntime", "trixie")}


@pytest.fixture(scope="module")
def wheel(lab, variables):
    """The wheel's path in the store."""
    run = lab.playbook("edgelab.boards.build", limit="builder", extra_vars=variables, timeout=8 * 3600)
    assert run.rc == 0
    (path,) = lab.directory.glob("store/entries/*/onnxruntime_gpu-1.21.0-*.whl")
    return path


@pytest.fixture(scope="module")
def second(lab):
    """A board without what an earlier run installed in a kept lab."""
    lab.recreate("second")
    install_cuda(lab["second"])
    return lab["second"]


def test_wheel_verify_finds_only_orin_architecture(lab, wheel, second):
    run = lab.playbook(Path(__file__).with_name("verify.yml"), "-v", extra_vars={"wheel": wheel})
    assert run.rc == 0
    result = json.loads(re.search(r'\[second\] => (\{.*"gpu_architectures".*)', run.output)[1])
    assert result["gpu_architectures"] == ["sm_87", "compute_87"]
    assert result["problems"] == []


def test_second_board_takes_build_from_store_and_rejects_it_without_gpu(lab, variables, wheel, second):
    run = lab.playbook(limit="second", extra_vars=variables)
    assert "Build onnxruntime" not in run.output
    assert second.run("dpkg -s libonnx-dev", check=False).returncode
    # The real CUDA runtime reports this, so the provider and every library that it links to have loaded.
    assert re.search(r"smoke test failed: .*CUDA failure 35", " ".join(run.output.split()))
    assert "libcuda.so.1" in run.output
    assert run.rc != 0


def test_second_board_installs_wheel_for_cpu(lab, wheel, second):
    variables = {
        "ort_build_wheel": wheel,
        "ort_build_device": "cpu",
        "ort_build_arguments": [],
        "ort_build_defines": {},
        "ort_build_system_dependencies": False,
    }
    assert lab.playbook(limit="second", extra_vars=variables).rc == 0
    script = "import onnxruntime; print(*onnxruntime.get_available_providers())"
    providers = second.run(f"su -l student -c {VENV}/bin/python", stdin=script).stdout
    assert "CUDAExecutionProvider" in providers.split()


def test_profile_is_within_memory_estimate(lab, wheel, capsys):
    builder = lab["builder"]
    commands = parse_commands(builder.run("cat /opt/profile/commands.log").stdout)
    with capsys.disabled():
        print("\n" + format_profile(commands, parse_steps(builder.run("cat /opt/profile/steps.log").stdout)))
    cuda_objects = builder.run(f"find {BUILD_TREE} -name '*.cu.o'").stdout.split()
    assert len(cuda_objects) == sum(command.kind == "nvcc" for command in commands) == 54
    *_, peak_gibibytes = ESTIMATES["gpu"][1]
    assert max(command.peak_bytes for command in commands) < peak_gibibytes * 1024**3
