"""The one command of a builder's key on a helper. It joins the SSH session to a confined distccd."""

import contextlib
import os
import socket
import sys
import threading
import time

from ..system.user_activity import is_board_in_use

BLOCK = 256 * 1024
IN_USE_MESSAGE = "Someone is using this board."


def main(path: str, until: str, admin_uid: str = "") -> None:
    """With `admin_uid`, this is a board, where the processes of that account do not count as a use."""
    if time.time() > int(until):
        sys.exit("This build's time on the helper is over.")
    if admin_uid:
        os.environ["SUDO_UID"] = admin_uid
        if is_board_in_use():
            sys.exit(IN_USE_MESSAGE)
    server = socket.socket(socket.AF_UNIX)
    server.connect(path)

    def forward() -> None:
        with contextlib.suppress(OSError):
            for block in iter(lambda: os.read(0, BLOCK), b""):
                server.sendall(block)
            server.shutdown(socket.SHUT_WR)

    threading.Thread(target=forward, daemon=True).start()
    for block in iter(lambda: server.recv(BLOCK), b""):
        sys.stdout.buffer.write(block)
        sys.stdout.buffer.flush()
