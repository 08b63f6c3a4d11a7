"""Prints what a long task is doing. Slow operations register a description, and one thread prints the latest."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from ansible.utils.display import Display

from ...module_utils.core.disks import format_size
from .text import sanitize_line

# The interval doubles, so that a fleet's lines do not fill the terminal.
MIN_INTERVAL_SECONDS, MAX_INTERVAL_SECONDS = 10.0, 60.0
_RETRY_SECONDS = 0.5

_activities: list[Callable[[], str]] = []


@contextlib.contextmanager
def track_activity(describe: Callable[[], str]) -> Iterator[None]:
    """Another thread may call `describe` during this block. It returns a phrase such as "uploading 5 MB"."""
    _activities.append(describe)
    try:
        yield
    finally:
        _activities.remove(describe)


@contextlib.contextmanager
def print_progress(host: str) -> Iterator[None]:
    """Print the innermost activity at intervals. A block without one, such as the wait for a build, is silent."""
    start_time, is_finished = time.monotonic(), threading.Event()

    def print_lines() -> None:
        delay = interval = MIN_INTERVAL_SECONDS
        while not is_finished.wait(delay):
            delay = _RETRY_SECONDS
            for describe in _activities[-1:]:
                seconds = time.monotonic() - start_time
                Display().display(sanitize_line(f"Progress of {host} after {seconds:.0f} s: {describe()}"))
                delay, interval = interval, min(2 * interval, MAX_INTERVAL_SECONDS)

    thread = threading.Thread(target=print_lines, daemon=True)
    thread.start()
    try:
        yield
    finally:
        is_finished.set()
        thread.join()


def describe_transfer(verb: str, done_bytes: int | None, total_bytes: int | None) -> str:
    """Either size is None if it is unknown."""
    if done_bytes is not None and total_bytes:
        return f"{verb} {format_size(total_bytes)}, {done_bytes / total_bytes:.0%} done"
    return (
        f"{verb} {format_size(total_bytes)}"
        if total_bytes
        else f"{verb}, {format_size(done_bytes or 0)} done"
    )


def read_child_offset(path: Path) -> int | None:
    """Return the offset in `path` of a child process, such as sftp. Only Linux shows it."""
    # Processes and descriptors come and go meanwhile.
    with contextlib.suppress(OSError):
        for pid in [*file.read_text().split() for file in Path("/proc/self/task").glob("*/children")]:
            for descriptor in Path(f"/proc/{pid}/fd").iterdir():
                with contextlib.suppress(OSError):
                    if descriptor.samefile(path):
                        return int(Path(f"/proc/{pid}/fdinfo/{descriptor.name}").read_text().split()[1])
    return None
