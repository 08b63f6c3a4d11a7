"""Redacts names, addresses and secrets from the checks' observations.

No check copies a file or a listing into the report. This covers data in a program's message, or in the
user-defined name of a kernel, a power mode or a disk.
"""

import contextlib
import glob
import os
import pwd
import re
import socket
from typing import Iterable, Set

from ...core.files import read_text
from ...system.facts.identity import DEVICE_TREE

HIDDEN = "<hidden>"
# Default names in OS images. Redacting one from "Jetson Nano" or "nvidia-l4t-core" would reveal it.
FACTORY_NAMES = {
    "agx", "armbian", "debian", "firefly", "jetson", "linaro", "localhost", "nano", "nobody", "nvidia",
    "nx", "orin", "pi", "rk3399", "rock", "rock64", "rockpro64", "root", "tegra", "thor", "tx1", "tx2",
    "ubuntu", "xavier",
}  # fmt: skip
_MIN_USER_UID = 1000
# A name of at least this length is redacted even inside a word.
_MIN_SUBSTRING_LENGTH = 5
_HEX_GROUPS = r"[0-9a-f]{1,4}(?::[0-9a-f]{1,4})"
_PERSONAL_DATA = re.compile(
    "|".join(
        [
            r"\b\w+://\S+",  # may contain a password
            r"[\w.%+-]+(?::\S+)?@\w[\w.-]*",  # mail, or a login at a host
            r"""(?:(?<=/home/)|(?<=/media/)|(?<=/mnt/))[^\s,;:'"]+""",
            rf"(?<![0-9a-z])(?:{_HEX_GROUPS}*::(?:{_HEX_GROUPS}*)?|{_HEX_GROUPS}{{5,}})(?![0-9a-z])",  # IPv6, MAC
            r"\b[0-9a-f]{2}(?:-[0-9a-f]{2}){5}\b",  # MAC
            r"(?<![\d.])\d{1,3}(?:\.\d{1,3}){3}(?!\.?\d)",  # IPv4
        ]
    ),
    re.IGNORECASE,
)
# These identify nobody, and occur in many version strings.
_GENERIC_NAME = re.compile(r"[a-z]|\d{0,4}|[\d.]*\.[\d.]*")


def collect_private_names() -> Set[str]:
    """Return the names of this board and its users, and its unique identifiers."""
    names = {socket.gethostname(), os.environ.get("SUDO_USER", "")}
    names.update(os.path.basename(home) for home in glob.glob("/home/*"))
    for user in pwd.getpwall():
        if user.pw_uid >= _MIN_USER_UID and user.pw_name != "nobody":
            names.update([user.pw_name, *user.pw_gecos.partition(",")[0].split()])
            names.update([user.pw_dir] if os.path.basename(user.pw_dir) else [])
    for path in ("/etc/hostname", "/etc/machine-id", f"{DEVICE_TREE}/serial-number"):
        with contextlib.suppress(OSError):
            names.add((read_text(path) or "").strip("\0\n "))
    return names


def redact_text(text: str, names: Iterable[str]) -> str:
    text = _PERSONAL_DATA.sub(HIDDEN, text)
    # A host's first label identifies it too, and its domain identifies the lab.
    parts = {part.lower() for name in names for part in (name, *name.split(".", 1))} - FACTORY_NAMES
    matches = [part for part in parts if part in text.lower() and not _GENERIC_NAME.fullmatch(part)]
    patterns = [
        re.escape(part) if len(part) >= _MIN_SUBSTRING_LENGTH else rf"(?<![a-z]){re.escape(part)}(?![a-z])"
        for part in sorted(matches, key=len, reverse=True)
    ]
    return re.sub("|".join([HIDDEN, *patterns]), HIDDEN, text, flags=re.IGNORECASE)
