"""Parses and formats SSH public keys, and finds the admin's."""

import base64
import binascii
import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

from ....module_utils.core.errors import ProvisioningError
from ...core.processes import run_captured

_KEY_PATTERN = re.compile(
    r"((?:ssh|ecdsa|sk)-[\w@.-]+)[ \t]+([A-Za-z0-9+/]+=*)(?:[ \t]+([^\x00-\x1f\x7f]*))?", re.ASCII
)
# The length of an Ed25519 key.
_MIN_KEY_CHARACTERS = 68


def parse_public_key(line: str) -> str | None:
    """Return `line` with normalized spaces if it is one complete key, with or without a comment."""
    match = _KEY_PATTERN.fullmatch(line.strip())
    if not match:
        return None
    try:
        blob = base64.b64decode(match[2], validate=True)
    except binascii.Error:
        return None
    fields = []
    while blob:
        end = 4 + int.from_bytes(blob[:4], "big")
        if end > len(blob):
            return None
        fields.append(blob[4:end])
        blob = blob[end:]
    is_complete = len(match[2]) >= _MIN_KEY_CHARACTERS and fields[0] == match[1].encode()
    return " ".join(filter(None, match.groups())) if is_complete else None


def parse_bare_keys(lines: Iterable[str]) -> list[str]:
    """Return the keys in `lines`, without their comments."""
    return [" ".join(key.split()[:2]) for key in map(parse_public_key, lines) if key]


def format_fingerprint(key: str) -> str:
    digest = hashlib.sha256(base64.b64decode(key.split()[1])).digest()
    return f"SHA256:{base64.b64encode(digest).decode().rstrip('=')} ({key.split()[0]})"


def find_admin_key(identity_files: list[Path], identities_only: bool) -> str:
    """Return the first key that ssh can use without a passphrase prompt."""
    agent_keys = _query_keys("ssh-add", "-L")
    for path in filter(Path.is_file, identity_files):
        files = filter(Path.is_file, (Path(f"{path}.pub"), path))
        public_keys = parse_bare_keys(file.read_text(errors="replace") for file in files)
        loaded_keys = [key for key in agent_keys if parse_bare_keys([key])[0] in public_keys]
        if usable_keys := _query_keys("ssh-keygen", "-y", "-P", "", "-f", str(path)) or loaded_keys:
            return usable_keys[0]
    if agent_keys and not identities_only:
        return agent_keys[0]
    raise ProvisioningError(
        "The controller has no SSH key that works without a prompt.",
        "Generate one with `ssh-keygen -t ed25519`. If it has a passphrase, load it with `ssh-add`.",
    )


def _query_keys(*command: str) -> list[str]:
    return [key for key in map(parse_public_key, run_captured(command).stdout.splitlines()) if key]
