"""Each machine's processor time in a real NCCL build through three boards, and a model of eight boards.

It builds about a tenth of NCCL, or all of it with WHOLE=1.
"""

import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from rig.board import Board
from rig.cuda import install_toolkit
from rig.lab import Lab

from benchmarks.timing import InvalidRunError
from tools.debian import ensure_debian_source

# 54 of its 555 device functions, and every tenth C++ file. The library links, but cannot be used.
TENTH_OF_NCCL = {
    "ONLY_FUNCS": "(AllReduce|Reduce|ReduceScatter) Sum (f16|f32|u32) * *",
    "LIBSRCFILES": "bootstrap.cc transport.cc misc/argcheck.cc misc/socket.cc transport/p2p.cc",
}
MAX_BUILDER_SHARE = 1 / 6
MODEL_BOARDS, MODEL_CORES = 8, 4
MIN_JOB_SECONDS = 0.05
# Twice a second: the time, the board's processor time in microseconds, and whether a build and a CUDA job exist.
SAMPLER_SCRIPT = """
while sleep 0.5; do
  if read -r usage </sys/fs/cgroup/cpuacct/cpuacct.usage; then usage=$((usage / 1000))
  else read -r _ usage </sys/fs/cgroup/cpu.stat; fi 2>/dev/null
  builds=(/run/edgelab-build-*) jobs=(/var/lib/edgelab-build/*/work/tmp/*/job.cc)
  echo "$EPOCHREALTIME $usage ${#builds[@]} ${#jobs[@]}"
done >/var/tmp/samples
"""
# With the drop-in, the journal has the processor time of each job.
START_MEASURING = """
mkdir /etc/systemd/system/edgelab-distcc-.service.d
cat >/etc/systemd/system/edgelab-distcc-.service.d/times.conf <<END
[Service]
ExecStart=
ExecStart=-/bin/dash -c '/usr/bin/distccd --inetd --log-stderr --log-level warning; times >&2'
SyslogIdentifier=job-times
END
cat >/var/tmp/sampler && systemd-run bash -O nullglob /var/tmp/sampler
"""


class Sample(NamedTuple):
    time: float
    cpu_microseconds: float
    build_count: float
    job_count: float


def run_benchmark() -> bool:
    """Print the figures, and return whether the builder's share is within MAX_BUILDER_SHARE."""
    variables = {
        "nccl_source": ensure_debian_source("nvidia-nccl", "trixie", "contrib"),
        "nccl_make_variables": {} if os.environ.get("WHOLE") else TENTH_OF_NCCL,
    }
    with tempfile.TemporaryDirectory() as store, Lab(Path(__file__).parent / "labs/cuda_helpers.yml") as lab:
        for board in lab.boards.values():
            install_toolkit(board)
            board.run(START_MEASURING, stdin=SAMPLER_SCRIPT)
        run = lab.playbook("edgelab.boards.build", extra_vars=variables, store=Path(store), timeout=4 * 3600)
        if run.rc or run.output.count("also for CUDA") != len(lab.boards) - 1 or "The helper" in run.output:
            raise InvalidRunError(f"The build failed, or did not use every helper:\n{run.output[-6000:]}")
        samples = {name: _read_samples(board) for name, board in lab.boards.items()}
        job_seconds = [seconds for board in lab.boards.values() for seconds in _read_job_seconds(board)]

    build_times = [sample.time for sample in samples["builder"] if sample.build_count]
    cpu_seconds = {name: _get_cpu_seconds(series, build_times) for name, series in samples.items()}
    job_times = [sample.time for sample in samples["builder"] if sample.job_count]
    parallel_seconds = _get_cpu_seconds(samples["builder"], job_times)
    # An upper bound: it includes the C++ preprocessing and dependency scans that precede the first CUDA job.
    serial_seconds = cpu_seconds["builder"] - parallel_seconds
    share = cpu_seconds["builder"] / sum(cpu_seconds.values())
    speedup = model_speedup(job_seconds, parallel_seconds, serial_seconds)
    lines = [
        ", ".join(f"{name} {seconds:.0f} s" for name, seconds in cpu_seconds.items()),
        f"the builder's share is {share:.1%}, goal {MAX_BUILDER_SHARE:.1%}{', MISSED' * (share > MAX_BUILDER_SHARE)}",
        f"{len(job_seconds)} jobs took {sum(job_seconds):.0f} s, the longest {max(job_seconds):.0f} s",
        f"the builder took {parallel_seconds:.0f} s beside them, and {serial_seconds:.0f} s before and after them",
        f"model: {speedup:.1f}x on {MODEL_BOARDS} boards of {MODEL_CORES} cores",
    ]
    print("\n".join(f"cuda_helpers: {line}" for line in lines), flush=True)
    return share <= MAX_BUILDER_SHARE


def model_speedup(job_seconds: Sequence[float], parallel_seconds: float, serial_seconds: float) -> float:
    """Return the time on one board over that on MODEL_BOARDS, where the builder compiles nothing.

    The one board is charged no preprocessing. `parallel_seconds` is the builder's work that overlaps the jobs.
    """
    one_board = serial_seconds + _compute_makespan(job_seconds, MODEL_CORES)
    helpers = _compute_makespan(job_seconds, (MODEL_BOARDS - 1) * MODEL_CORES)
    return one_board / (serial_seconds + max(parallel_seconds / MODEL_CORES, helpers))


def _compute_makespan(job_seconds: Sequence[float], core_count: int) -> float:
    """Each job, in the given order, goes to the core that is free first."""
    end_times = [0.0] * core_count
    for seconds in job_seconds:
        end_times[end_times.index(min(end_times))] += seconds
    return max(end_times)


def _read_samples(board: Board) -> list[Sample]:
    lines = board.run("cat /var/tmp/samples").stdout.splitlines()
    return [Sample(*map(float, line.split())) for line in lines]


def _get_cpu_seconds(samples: list[Sample], times: list[float]) -> float:
    """Return the processor time between the samples that enclose `times`."""
    before = [sample for sample in samples if sample.time < min(times)][-1]
    after = next(sample for sample in samples if sample.time > max(times))
    return (after.cpu_microseconds - before.cpu_microseconds) / 1e6


def _read_job_seconds(board: Board) -> list[float]:
    """Each job logs the user and system time of its shell, and then of the shell's children."""
    journal = board.run("journalctl --output=cat --identifier=job-times").stdout
    times = re.findall(r"(?m)^(\d+)m([\d.]+)s (\d+)m([\d.]+)s$", journal)
    seconds = [
        60 * (int(user_m) + int(system_m)) + float(user_s) + float(system_s)
        for user_m, user_s, system_m, system_s in times
    ]
    # This drops the shell's own lines, since those of concurrent jobs can interleave.
    return [value for value in seconds if value > MIN_JOB_SECONDS]
