"""NCCL through three idle boards of its class, of which one loses power and one gets a student's login."""

import os
from pathlib import Path

import pytest
from build.tests.harness import MonitoredRun
from rig.cuda import install_toolkit
from rig.lab import Lab

from tools.debian import ensure_debian_source

BUILD_PLAYBOOK = "edgelab.boards.build"
HELPERS = ("killed", "visited", "steady")
# 15 CUDA files in all. Most have one of their many kernels.
FUNCTIONS = "(AllReduce|Reduce) Sum (f16|f32|f64|u8|u32|u64) RING SIMPLE"
# The cubin of each object, and of the library, which nvlink makes from them.
CHECKSUM_DEVICE_CODE = """
cd /var/lib/edgelab-build/nccl-*/work/sources/nccl/build
for file in $(find "$PWD" -name '*.cu.o' -o -type f -name 'libnccl.so.*' | sort); do
  (cd "$(mktemp -d)" && /usr/local/cuda/bin/cuobjdump --extract-elf all "$file" >/dev/null &&
    echo "${file##*/} $(cat *.cubin | sha256sum)") || exit
done
"""
# Logs each run of ptxas outside a helper's private root. Every board gets it, so that the toolkits are equal.
LOG_LOCAL_COMPILES = """
cd /usr/local/cuda/bin && mv ptxas ptxas.real && install -m 666 /dev/null /var/log/ptxas
printf '#!/bin/dash\\n[ ! -e /var/log/ptxas ] || echo >>/var/log/ptxas\\nexec "$0.real" "$@"\\n' >ptxas
chmod 755 ptxas
"""

pytestmark = pytest.mark.skipif(
    (os.cpu_count() or 1) > 12, reason="With so many cores, the build's estimate is too short for helpers."
)


def is_compiling_cuda(board):
    return board.run("pgrep -u edgelab-distcc 'cicc|ptxas'", check=False).returncode == 0


def count_local_compiles(lab):
    return int(lab["builder"].run("wc -l </var/log/ptxas").stdout)


def test_device_code_equals_local_build_despite_lost_helpers(tmp_path):
    variables = {
        "nccl_source": ensure_debian_source("nvidia-nccl", "trixie", "contrib"),
        "nccl_make_variables": {"ONLY_FUNCS": FUNCTIONS},
    }
    with Lab(Path(__file__).with_name("cuda_helpers") / "hosts.yml") as lab:
        for board in lab.boards.values():
            install_toolkit(board)
            board.run(LOG_LOCAL_COMPILES)
        run = MonitoredRun(
            lab.create_playbook_command(BUILD_PLAYBOOK, extra_vars=variables, store=tmp_path / "a")
        )
        try:
            # Before make starts, each helper compiles a trial file.
            run.wait_until(lambda: lab["builder"].run("pgrep -x make", check=False).returncode == 0)
            run.wait_until(lambda: is_compiling_cuda(lab["killed"]))
            lab["killed"].stop(power_cut=True)
            lab["visited"].run("systemd-run --unit=homework --uid=student sleep infinity")
            run.wait_until(lambda: is_compiling_cuda(lab["steady"]))
            sockets = lab["steady"].run("ls /run/edgelab-distcc-*.socket").stdout.split()
            student_access = lab["steady"].run(f"runuser -u student -- test -w {sockets[0]}", check=False)
            lab["killed"].start()
            distributed_run = run.wait_for_exit()
        finally:
            run.kill()
        output = distributed_run.output
        assert distributed_run.rc == 0 and student_access.returncode == 1
        assert output.count("also for CUDA") == len(HELPERS)
        assert not any(text in output for text in ("did not compile", "compiled no CUDA", "does not help"))
        assert "helper killed was temporarily unreachable" in output
        assert "helper visited was temporarily in use" in output
        for name in HELPERS:
            stale_files = (
                "cat /var/lib/edgelab-distcc/.ssh/authorized_keys; ls /var/lib/edgelab-build/compilers"
            )
            assert lab[name].run(stale_files).stdout == ""
        remote_checksums = lab["builder"].run(CHECKSUM_DEVICE_CODE).stdout.splitlines()
        fallback_count = count_local_compiles(lab)

        # ccache keeps the C++ objects.
        lab["builder"].run("rm -r /var/lib/edgelab-build/nccl-*")
        local_run = lab.playbook(BUILD_PLAYBOOK, extra_vars=variables, store=tmp_path / "b", limit="builder")
        assert local_run.rc == 0 and "helper:" not in local_run.output
        assert lab["builder"].run(CHECKSUM_DEVICE_CODE).stdout.splitlines() == remote_checksums
        assert len(remote_checksums) > 12
        file_count = count_local_compiles(lab) - fallback_count
        print(f"{file_count - fallback_count} of {file_count} CUDA files were compiled on helpers.")
        assert fallback_count < file_count / 2
