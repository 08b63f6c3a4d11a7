"""Runs on a board. Calls the collection's code in a child process, into which a fault may be injected.

Each input line is a command and its arguments as JSON. Each output line is the response to one.
"""

import contextlib
import errno
import importlib
import json
import os
import signal
import subprocess
import sys
import tarfile
import time
import traceback

from points import ALLOCATING_EVENTS, FIRED, HOME, RUN, TARGET, TRACE, get_changed_path, install_tracer
from product.module_utils.operations.dispatch import capture_response, import_object
from snapshot import take_snapshot

RESPONSE, FAULT, CHILD_PID = RUN / "response", RUN / "fault", RUN / "child.pid"
FAKE_TIME = HOME / "fake-time"


def kill_process():
    os.kill(os.getpid(), signal.SIGKILL)


def simulate_full_disk():
    """Fail the current operation, and every later one that allocates disk space, with ENOSPC."""

    def reject_allocation(event, arguments):
        path = get_changed_path(event, arguments) if event in ALLOCATING_EVENTS else None
        if path and not path.startswith(("/run", "/sys", "/proc")):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), path)

    sys.addaudithook(reject_allocation)
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def run_shell(script):
    process = subprocess.run(["sh", "-c", script], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return {"result": [process.returncode, process.stdout.decode()]}


def call_function(import_name, args):
    # A killed process loses no written data, and the disk is the host's.
    os.sync, os.fsync = lambda: None, lambda _: None
    # The clock is the host's too, so the fake `date` only writes FAKE_TIME.
    real_time = time.time
    time.time = lambda: float(FAKE_TIME.read_text()) if FAKE_TIME.exists() else real_time()
    function = import_object(import_name)
    install_tracer(kill_process if FAULT.read_text() == "kill" else simulate_full_disk)
    return capture_response(lambda: function(*args))


def call_in_child(call_type, *arguments):
    RESPONSE.write_text('{"killed": true}')
    child_pid = os.fork()
    if not child_pid:
        try:
            CHILD_PID.write_text(str(os.getpid()))
            response = {"shell": run_shell, "function": call_function}[call_type](*arguments)
            RESPONSE.write_text(json.dumps(response))
        except BaseException:
            RESPONSE.write_text(json.dumps({"traceback": traceback.format_exc()}))
        finally:
            os._exit(0)
    os.waitpid(child_pid, 0)
    CHILD_PID.unlink()
    return json.loads(RESPONSE.read_text())


def pack_upload_archive(checksums):
    path = str(RUN / "upload.tar")
    with tarfile.open(path, "w") as archive:
        for sha256 in checksums:
            archive.add(HOME / "files" / sha256, sha256)
    return path


def arm_fault(target, fault):
    RUN.mkdir(exist_ok=True)
    # Some steps run with a student's effective UID, and must be able to create FIRED.
    RUN.chmod(0o777)
    for path, text in ((TRACE, ""), (TARGET, target), (FAULT, fault)):
        path.write_text(text)
    with contextlib.suppress(FileNotFoundError):
        FIRED.unlink()


def main():
    # It imports most resources, which each child would otherwise compile again.
    importlib.import_module("product.module_utils.operations.removal")
    handlers = {
        "call": call_in_child,
        "pack": pack_upload_archive,
        "arm": arm_fault,
        "trace": lambda: {"fired": FIRED.exists(), "trace": TRACE.read_text()},
        "snapshot": take_snapshot,
    }
    for line in sys.stdin:
        command, *arguments = json.loads(line)
        print(json.dumps(handlers[command](*arguments)), flush=True)


main()
