"""Runs on a board. Traces each change that the collection's code is about to make, and injects a fault at one.

An injection point is an audit event, its call stack, and the number of times that this pair has occurred.
`point` does the same for shell scripts. Both append to TRACE, and compare with TARGET.
"""

import collections
import hashlib
import os
import re
import sys
from pathlib import Path

HOME, RUN = Path("/srv/faults"), Path("/run/faults")
TRACE, TARGET, FIRED = RUN / "trace", RUN / "target", RUN / "fired"
ALLOCATING_EVENTS = ("open", "os.link", "os.mkdir", "os.symlink")
_MUTATING_EVENTS = (
    *ALLOCATING_EVENTS,
    *("os.rename", "os.remove", "os.rmdir", "os.chmod", "os.chown", "subprocess.Popen", "socket.sethostname"),
)
# The package of module_utils is `edgelab` in a real run, and `product.module_utils` in the driver.
_PRODUCT_MODULE = re.compile(r"(?:edgelab|product\.module_utils)\.(.+)")

Frame = collections.namedtuple("Frame", "module function line_number")


def opens_upload_archive(event, arguments):
    return event == "open" and "/.ansible/tmp/" in str(arguments[0]) and str(arguments[0]).endswith(".tar")


def get_changed_path(event, arguments):
    """Return the path that the audit event is about to change, or None."""
    if event not in _MUTATING_EVENTS:
        return None
    path = arguments[1] if event in ("os.link", "os.symlink", "os.rename") else arguments[0]
    if event == "open" and not arguments[2] & os.O_WRONLY:
        return None
    if event == "os.mkdir" and os.path.exists(path):
        return None
    if event == "os.remove" and os.path.isabs(path) and not os.path.lexists(path):
        return None
    return os.readlink(f"/proc/self/fd/{path}") if isinstance(path, int) else str(path)


def _list_product_frames():
    """Return the collection's frames on the call stack, innermost first."""
    frame, frames = sys._getframe(), []
    while frame:
        match = _PRODUCT_MODULE.fullmatch(frame.f_globals.get("__name__", ""))
        if match:
            frames.append(Frame(match.group(1), frame.f_code.co_name, frame.f_lineno))
        frame = frame.f_back
    return frames


def _is_read_only(frames):
    return any(frame.function == "observe" or frame.module == "operations.snapshot" for frame in frames)


def _format_site(event, frames):
    functions = "<".join(frame.function for frame in frames[:4])
    return f"{event} in {functions} {hashlib.sha256(repr(frames).encode()).hexdigest()[:6]}"


def _find_resource_module(frames):
    modules = (frame.module for frame in frames if frame.module != "resources.base")
    return next((module for module in modules if module.startswith("resources.")), "")


def install_tracer(inject_fault):
    """Append each point to TRACE, and call `inject_fault` at TARGET."""
    counts = collections.Counter(line.partition("\t")[0] for line in TRACE.read_text().splitlines())
    trace, target, pid = os.open(TRACE, os.O_WRONLY | os.O_APPEND), TARGET.read_text(), os.getpid()

    def trace_event(event, arguments):
        is_upload = opens_upload_archive(event, arguments)
        path = str(arguments[0]) if is_upload else get_changed_path(event, arguments)
        if not path or os.getpid() != pid or path.startswith(str(RUN)):
            return
        frames = _list_product_frames()
        if not frames or _is_read_only(frames):
            return
        site = _format_site(event, frames)
        counts[site] += 1
        os.write(trace, f"{site}\t{path}\t{_find_resource_module(frames)}\n".encode())
        if f"{site} #{counts[site]}" == target and not FIRED.exists():
            FIRED.touch()
            inject_fault()

    sys.addaudithook(trace_event)
