"""Unit-file quoting, against the board's real systemd."""

import random
import subprocess
import sys

from tools.cache import CHECKOUT

RENDER_UNIT_SCRIPT = """
import sys
from plugins.module_utils.resources.units import render_boot_unit, quote_command
print(render_boot_unit("Quoting", ["ExecStart=" + quote_command(sys.argv[1:])]))
"""


def test_command_arguments_round_trip_through_systemd(fleet):
    rng = random.Random(0)
    fragments = [*" \t\n\"'\\;$%#@-+!:交", "%n", "$HOME", "${HOME}", "\\x41", "a"]
    arguments = ["", *fragments, *("".join(rng.choices(fragments, k=5)) for _ in range(200))]
    command = ["/bin/sh", "-c", "printf '%s\\0' \"$@\" >/run/arguments", "sh", *arguments]
    unit = subprocess.check_output(
        [sys.executable, "-c", RENDER_UNIT_SCRIPT, *command], cwd=CHECKOUT, text=True
    )
    fleet.write_file("plain", "/run/systemd/system/quoting.service", unit)
    received = fleet.lab["plain"].run(
        "systemctl daemon-reload; systemctl restart quoting && cat /run/arguments"
    )
    assert received.stdout.split("\0")[:-1] == arguments
