"""Runs a program on the controller."""

import subprocess
from collections.abc import Sequence
from typing import Any


def run_captured(command: Sequence[str], **options: Any) -> subprocess.CompletedProcess[str]:
    """Run `command` without input, and capture its output as text. `options` go to subprocess.run."""
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", **options)
