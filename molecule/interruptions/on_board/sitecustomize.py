"""Runs on a board, in each call of a real run. Saves the request and its uploads, and pauses at the target."""

import io
import subprocess
import sys
import time
import zlib

from points import FIRED, HOME, RUN, TRACE, install_tracer, opens_upload_archive

REQUESTS, RESUME, LOCK_CONTENDED = RUN / "requests", RUN / "resume", RUN / "lock-contended"


def wait_for_resume():
    while not RESUME.exists():
        time.sleep(0.05)


def handle_audit_event(event, arguments):
    if opens_upload_archive(event, arguments) and REQUESTS.exists():
        subprocess.run(["tar", "-xf", arguments[0], "-C", HOME / "files"], check=True)
    if event == "fcntl.flock" and FIRED.exists() and not RESUME.exists():
        LOCK_CONTENDED.touch()


def save_request():
    """Append the request, which follows the compressed program on standard input, to REQUESTS."""
    payload, decompressor = sys.stdin.buffer.read(), zlib.decompressobj()
    sys.stdin = io.TextIOWrapper(io.BytesIO(payload))
    decompressor.decompress(payload)
    with open(REQUESTS, "ab") as requests:
        requests.write(decompressor.unused_data + b"\n")


if REQUESTS.exists():
    save_request()
if TRACE.exists():
    sys.addaudithook(handle_audit_event)
    install_tracer(wait_for_resume)
