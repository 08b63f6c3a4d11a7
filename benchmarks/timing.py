"""Times a command from start to exit."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from rig.playbook import PlaybookRun

ROUND_COUNT = 3
MAX_PROCESS_MB = 300
# A side that does only the work that no tool can avoid.
FLOOR = "floor"
# For each side of a comparison, the seconds of each round.
type Samples = dict[str, list[float]]


class Timing(NamedTuple):
    seconds: float
    # The resident memory of the largest process that the command ran.
    peak_mb: float
    output: str


# Each case of a scale benchmark, by name, as soon as it is measured.
type Cases = Iterator[tuple[str, Timing]]


class InvalidRunError(Exception):
    """A command failed, or did work other than what the benchmark measures."""


def require_unchanged(timing: Timing) -> Timing:
    if any(counts["changed"] for counts in PlaybookRun(0, timing.output).recap.values()):
        raise InvalidRunError(
            f"A board that should have been converged was changed:\n{timing.output[-6000:]}"
        )
    return timing


def time_command(
    arguments: Sequence[str | Path], environment: Mapping[str, str] | None = None, expected_status: int = 0
) -> Timing:
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        start = time.perf_counter()
        process = subprocess.Popen(
            arguments, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        output = log.read()
    if process.returncode != expected_status:
        raise InvalidRunError(f"{arguments[0]} exited with {process.returncode}:\n{output[-6000:]}")
    return Timing(seconds, usage.ru_maxrss / 1024, output)
