"""The private Docker engine and the arm64 emulator, which all of a user's labs share."""

import fcntl
import os
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rig.shell import AS_ROOT, FILES, run_command
from tools.cache import acquire_lock

NAME = f"edgelab{os.getuid()}"
RUNTIME = Path("/run", NAME)
DATA = Path("/var/lib", NAME)
DOCKER = ("docker", f"--host=unix://{RUNTIME}/socket")
LAB_LABEL = "edgelab.lab"


def run_docker(*arguments: object, stdin: bytes = b"") -> str:
    return run_command(*DOCKER, *arguments, stdin=stdin)


def has_docker_object(kind: str, name: str) -> bool:
    return subprocess.run([*DOCKER, kind, "inspect", name], capture_output=True).returncode == 0


def list_lab_names() -> list[str]:
    """Return the labs that are up, which are those that have a network."""
    return run_docker("network", "ls", f"--filter=label={LAB_LABEL}", "--format={{.Name}}").split()


def _is_running() -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(RUNTIME / "socket")) == 0


def _run_engine_script(action: str) -> None:
    run_command(*AS_ROOT, "sh", FILES / "engine.sh", action, NAME, os.getuid())


@contextmanager
def use_engine() -> Iterator[None]:
    """Keep the engine running during the block. Its last user stops it, unless a lab is still up."""
    try:
        with acquire_lock("engine-users", fcntl.LOCK_SH):
            with acquire_lock("engine-start"):
                if not _is_running():
                    _run_engine_script("start")
            yield
    finally:
        _stop_if_unused()


def _stop_if_unused() -> None:
    try:
        with acquire_lock("engine-users", fcntl.LOCK_EX | fcntl.LOCK_NB):
            if not (_is_running() and list_lab_names()):
                _run_engine_script("stop")
    except BlockingIOError:
        pass  # The lock's holder runs this function later.
