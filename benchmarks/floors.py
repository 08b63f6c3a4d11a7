"""The least time that any tool needs: a login for a converged board, and the transfer and the writes for a new one."""

import shlex
import tempfile
from collections.abc import Sequence
from pathlib import Path

from rig.lab import Lab

from benchmarks.timing import time_command
from plugins.module_utils.core import paths

# The forks of inventory/ansible.cfg.
PARALLEL_COUNT = 25
SCRATCH_DIRECTORY = "/var/tmp/floor"


def format_ssh_command(lab: Lab, board: str, script: str) -> str:
    return shlex.join(["ssh", "-F", str(lab.access.ssh_config), board, script])


def _time_on_boards(lab: Lab, boards: Sequence[str], script: str, stdin: str | Path = "/dev/null") -> float:
    commands = [f"{format_ssh_command(lab, board, script)} <{shlex.quote(str(stdin))}" for board in boards]
    pipeline = f"""printf '%s\\0' "$@" | xargs -0 -n 1 -P {PARALLEL_COUNT} sh -c"""
    return time_command(["sh", "-c", pipeline, "sh", *commands]).seconds


def time_converged_floor(lab: Lab, boards: Sequence[str]) -> float:
    return _time_on_boards(lab, boards, f"{paths.SYSTEM_PYTHON} -IS -c pass")


def time_refill_floor(lab: Lab, boards: Sequence[str]) -> float:
    """Time sending the venv of the first of `boards` to all of them as a plain tar, and flushing it to the disk."""
    with tempfile.NamedTemporaryFile(prefix="bench") as archive:
        pack = format_ssh_command(lab, boards[0], f"tar -cC {paths.VENV}/ .")
        time_command(["sh", "-c", f"{pack} >{shlex.quote(archive.name)} && sync"])
        script = f"mkdir {SCRATCH_DIRECTORY} && tar -xC {SCRATCH_DIRECTORY} && sync"
        seconds = _time_on_boards(lab, boards, script, archive.name)
    _time_on_boards(lab, boards, f"rm -r {SCRATCH_DIRECTORY}")
    return seconds
