"""NCCL through the stack, on an Orin whose CUDA toolkit is real."""

import re

import pytest
from rig.cuda import install_toolkit

from tools.debian import ensure_debian_source

PREFIX = "/opt/edgelab/venv/opt/nccl"
PROGRAM = """
#include <nccl.h>
#include <stdio.h>
int main(void) { int version; return ncclGetVersion(&version) || printf("%d", version) < 0; }
"""


@pytest.fixture(scope="module")
def source_variables():
    return {"nccl_source": ensure_debian_source("nvidia-nccl", "trixie", "contrib")}


@pytest.fixture(scope="module")
def run(lab, source_variables):
    install_toolkit(lab["orin"])
    return lab.playbook(extra_vars=source_variables)


def test_table_reports_that_nccl_does_not_run_on_tegra(run):
    assert run.rc == 0
    assert re.search(r"orin .*nccl 2\.22\.3.*does not run on Tegra", run.output)


def test_library_contains_only_board_architecture(run, lab):
    listing = lab["orin"].run(f"/usr/local/cuda/bin/cuobjdump {PREFIX}/lib/libnccl.so.2").stdout
    assert set(re.findall(r"Fatbin (\w+) code:\n=+\narch = (\w+)", listing)) == {("elf", "sm_87")}


def test_student_links_program_with_pkg_config(run, lab, ssh):
    lab["orin"].run("cat > /tmp/version.c", stdin=PROGRAM)
    flags = f"$(PKG_CONFIG_PATH={PREFIX}/lib/pkgconfig pkg-config --cflags --libs nccl)"
    student = ssh("orin", "student")
    assert student.check_output(f"cc /tmp/version.c -I/usr/local/cuda/include {flags} && ./a.out") == "22203"


def test_nothing_is_installed_outside_private_prefix(run, lab):
    assert lab["orin"].run("find /usr -name '*nccl*'; ldconfig -p | sed -n /nccl/p").stdout == ""


def test_all_reduce_without_gpu_fails_without_rebuild(run, lab, source_variables):
    second_run = lab.playbook(extra_vars={**source_variables, "nccl_prove_all_reduce": True})
    assert second_run.rc != 0
    assert "libcuda.so.1" in second_run.output
    assert "Build nccl" not in second_run.output
    lab["orin"].run(f"test -e {PREFIX}/lib/libnccl.so.2")
