"""Running ansible-playbook against a lab."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from rig.shell import FILES
from tools.cache import ensure_collections_path


@dataclass(frozen=True)
class PlaybookRun:
    rc: int
    output: str

    @property
    def recap(self) -> dict[str, dict[str, int]]:
        """For each host, the counts of PLAY RECAP: ok, changed, unreachable, failed and so on."""
        rows = re.findall(r"^(\S+) +: (ok=.*)$", self.output.rpartition("PLAY RECAP")[2], re.MULTILINE)
        return {
            host: {name: int(count) for name, count in re.findall(r"(\w+)=(\d+)", row)} for host, row in rows
        }


@dataclass(frozen=True)
class PlaybookCommand:
    arguments: list[str]
    environment: dict[str, str]

    def run(self, timeout: float) -> PlaybookRun:
        return BackgroundRun(self).wait_for_result(timeout)


class BackgroundRun:
    def __init__(self, command: PlaybookCommand) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            command.arguments,
            env=command.environment,
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
        )

    @property
    def output(self) -> str:
        # Without a seek, since the playbook shares the file's position.
        descriptor = self._log.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    def is_running(self) -> bool:
        return self._process.poll() is None

    def kill(self) -> None:
        """Kill the controller and its workers, which run in separate sessions."""
        if self.is_running():
            controller = psutil.Process(self._process.pid)
            controller.suspend()
            for process in [*controller.children(recursive=True), controller]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            self._process.wait()

    def wait_for_result(self, timeout: float) -> PlaybookRun:
        try:
            return PlaybookRun(self._process.wait(timeout), self.output)
        finally:
            self.kill()
            # pytest shows this when a test fails.
            print(self.output)


def create_command(
    arguments: Sequence[str | Path],
    inventories: Sequence[Path],
    extra_vars: Mapping[str, object],
    env: Mapping[str, str],
) -> PlaybookCommand:
    bin_directory = Path(sys.executable).parent
    # Molecule's settings, such as unchecked host keys, are not what an admin runs with.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
    return PlaybookCommand(
        [
            str(bin_directory / "ansible-playbook"),
            *(f"--inventory={path}" for path in inventories),
            f"--extra-vars={json.dumps(extra_vars, default=str)}",
            *map(str, arguments),
        ],
        # Unbuffered, since tests act on a line as soon as it is printed.
        {
            **inherited,
            "ANSIBLE_COLLECTIONS_PATH": str(ensure_collections_path()),
            "ANSIBLE_CONFIG": str(FILES / "ansible.cfg"),
            "PYTHONUNBUFFERED": "1",
            **env,
        },
    )
