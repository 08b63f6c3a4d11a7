"""Responds to ssh's prompts on a pseudo-terminal, so that no password is in an argument, a variable or a file."""

import contextlib
import fcntl
import os
import re
import select
import subprocess
import termios
import time
from collections.abc import Callable, Sequence

_PROMPT_PATTERN = re.compile(r"(?i).*(password.*:|\(yes/no.*\?) ?")
TIMEOUT_SECONDS = 90


class Terminal:
    def __init__(self, command: Sequence[str]) -> None:
        self._master_fd, slave_fd = os.openpty()
        self._received = b""
        self._response_offset = 0
        self._secrets: list[str] = []
        # As its controlling terminal, this also ends ssh if this process is killed.
        self._process = subprocess.Popen(
            command,
            stdin=slave_fd,
            stdout=slave_fd,
            stderr=slave_fd,
            env={**os.environ, "SSH_ASKPASS_REQUIRE": "never"},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(slave_fd)

    @property
    def output(self) -> str:
        """The received text, without echoed responses."""
        text = self._received.decode(errors="replace").replace("\r", "")
        for secret in self._secrets:
            text = re.sub(rf"(?m)(^|(?<=: )){re.escape(secret)}$", "", text)
        return text

    def wait_for_prompt(self, is_finished: Callable[[], bool] = lambda: False) -> str | None:
        """Return the next prompt, or None on exit, on timeout, or once `is_finished` returns true."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not is_finished() and time.monotonic() < deadline:
            if not select.select([self._master_fd], [], [], 0.02)[0]:
                continue
            received = b""
            with contextlib.suppress(OSError):
                received = os.read(self._master_fd, 4096)
            if not received:
                break
            self._received += received
            pending = self._received[self._response_offset :]
            line = pending.rpartition(b"\n")[2].decode(errors="replace").strip("\r")
            if _PROMPT_PATTERN.fullmatch(line):
                return line.strip()
        return None

    def send_response(self, secret: str) -> None:
        self._response_offset = len(self._received)
        self._secrets.append(secret)
        os.write(self._master_fd, f"{secret}\n".encode())

    def close(self) -> None:
        os.close(self._master_fd)
        self._process.terminate()
        self._process.wait()
