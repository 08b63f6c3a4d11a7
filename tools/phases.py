"""Runs and times the phases of a task. An interrupt stops a phase's process tree, but never the cleanup."""

import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NamedTuple

import psutil

INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
type Command = Sequence[str | Path]


def install_interrupt_handler() -> None:
    """Raise KeyboardInterrupt at the first signal, and ignore later ones so that the cleanup finishes."""

    def raise_interrupt(*_: object) -> None:
        for signal_number in INTERRUPTS:
            signal.signal(signal_number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for signal_number in INTERRUPTS:
        signal.signal(signal_number, raise_interrupt)


@contextmanager
def start_process(
    command: Command, env: Mapping[str, str] | None = None, output: IO[str] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """Run `command` outside the terminal's process group, and stop it when the block ends."""
    process = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=env, process_group=0
    )
    try:
        yield process
    finally:
        if process.poll() is None:
            _stop_process_tree(psutil.Process(process.pid))


def _stop_process_tree(parent: psutil.Process) -> None:
    # Ansible's workers leave their parent's process group.
    processes = [parent, *parent.children(recursive=True)]
    for signal_number in (signal.SIGINT, signal.SIGKILL):
        for process in processes:
            with suppress(psutil.Error):
                process.send_signal(signal_number)
        _, processes = psutil.wait_procs(processes, timeout=60)


class PhaseResult(NamedTuple):
    name: str
    seconds: float
    passed: bool


@dataclass
class Phases:
    results: list[PhaseResult] = field(default_factory=list)
    start_time: float = field(default_factory=time.monotonic)

    @property
    def passed(self) -> bool:
        return all(result.passed for result in self.results)

    def run(self, name: str, command: Command, env: Mapping[str, str] | None = None) -> bool:
        with start_process(command, env) as process:
            return self.wait_for_process(name, process)

    def run_in_parallel(
        self, commands: Mapping[str, Command], env: Mapping[str, str], max_processes: int
    ) -> None:
        """Run `commands`, by phase name, and print each one's complete output when it exits."""
        pending = list(commands)
        running: dict[str, tuple[subprocess.Popen[bytes], IO[str], float]] = {}
        with ExitStack() as stack:
            while pending or running:
                while pending and len(running) < max_processes:
                    name = pending.pop(0)
                    print(f"\n=== starting {name}", flush=True)
                    log = stack.enter_context(tempfile.TemporaryFile("w+", errors="replace"))
                    process = stack.enter_context(start_process(commands[name], env, log))
                    running[name] = process, log, time.monotonic()
                time.sleep(0.5)
                for name, (process, output, start_time) in list(running.items()):
                    if process.poll() is not None:
                        del running[name]
                        output.seek(0)
                        print(f"\n=== {name}\n{output.read()}", flush=True)
                        seconds = time.monotonic() - start_time
                        self.results.append(PhaseResult(name, seconds, process.returncode == 0))

    def wait_for_process(self, name: str, process: subprocess.Popen[bytes]) -> bool:
        print(f"\n=== {name}", flush=True)
        start_time = time.monotonic()
        passed = process.wait() == 0
        self.results.append(PhaseResult(name, time.monotonic() - start_time, passed))
        return passed

    def format_summary(self) -> str:
        rows = [*self.results, PhaseResult("total", time.monotonic() - self.start_time, self.passed)]
        return "\n".join(
            f"{row.name:<28}{row.seconds:6.0f} s  {'ok' if row.passed else 'FAILED'}" for row in rows
        )
