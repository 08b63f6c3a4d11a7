"""Running programs on this machine."""

import os
import shlex
import subprocess
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.cache import CHECKOUT

FILES = Path(__file__).with_name("files")
AS_ROOT = [] if os.geteuid() == 0 else ["sudo"]


class RigError(Exception):
    """An error that is shown to the developer without a traceback."""


def run_command(*command: object, stdin: bytes = b"") -> str:
    """Return the standard output of `command`, or raise RigError with its output."""
    arguments = [str(argument) for argument in command]
    process = subprocess.run(arguments, input=stdin, capture_output=True)
    if process.returncode:
        output = (process.stdout[-2000:] + process.stderr[-4000:]).decode(errors="replace")
        raise RigError(f"`{shlex.join(arguments)}` exited with {process.returncode}:\n{output}")
    return process.stdout.decode().strip()


def run_in_parallel[Item](action: Callable[[Item], object], items: Iterable[Item]) -> None:
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(action, items))


def get_python_environment() -> dict[str, str]:
    """Return the environment in which `python -m rig` works."""
    return {**os.environ, "PYTHONPATH": f"{CHECKOUT}:{CHECKOUT / 'molecule'}"}
