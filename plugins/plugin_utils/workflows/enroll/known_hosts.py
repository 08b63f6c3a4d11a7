"""One board's lines in the admin's known_hosts files."""

import base64
import hmac
import os
import re
import stat
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from ....module_utils.core.errors import ProvisioningError
from ....module_utils.core.files import read_text, write_text
from ...core.processes import run_captured


@dataclass(frozen=True)
class KnownHosts:
    # ssh's lookup name for the board: its HostKeyAlias, `host` or `[host]:port`.
    name: str
    # New lines are appended to the first file.
    files: Sequence[Path]
    hashed: bool = False
    # Its addresses, if ssh checks those too.
    addresses: Sequence[str] = ()

    def list_keys(self) -> list[str]:
        return [key for path in self.files for key in _find_entries(path, self.name).values()]

    def add_keys(self, keys: Sequence[str]) -> None:
        def append_lines(path: Path, lines: list[str]) -> list[str]:
            recorded_keys = _find_entries(path, self.name).values()
            return lines + [f"{self._format_host_field()} {key}" for key in keys if key not in recorded_keys]

        _edit_file(self.files[0], append_lines)

    def remove_keys(self, keys: Collection[str]) -> None:
        """Remove `keys` for this host. Other hosts on the same lines stay trusted."""

        def remove_lines(path: Path, lines: list[str]) -> list[str]:
            edited: list[str | None] = list(lines)
            for name in (self.name, *self.addresses):
                for index, key in _find_entries(path, name).items():
                    line = edited[index]
                    if key in keys and line:
                        edited[index] = _remove_name(line, name)
            return [line for line in edited if line is not None]

        for path in filter(Path.is_file, self.files):
            _edit_file(path, remove_lines)

    def _format_host_field(self) -> str:
        if not self.hashed:
            return self.name
        salt = os.urandom(20)
        parts = (salt, hmac.digest(salt, self.name.encode(), "sha1"))
        return "|1|" + "|".join(base64.b64encode(part).decode() for part in parts)


def _find_entries(path: Path, name: str) -> dict[int, str]:
    """Return the keys of `name` by line index, without certificate authorities and revocations."""
    process = run_captured(["ssh-keygen", "-F", name, "-f", str(path)])
    matches = re.findall(r"(?m)^# Host .* found: line (\d+) *\n\s*[^@\s]\S*\s+(\S+)\s+(\S+)", process.stdout)
    return {int(line_number) - 1: f"{key_type} {blob}" for line_number, key_type, blob in matches}


def _remove_name(line: str, name: str) -> str | None:
    field, rest = line.split(None, 1)
    others = [pattern for pattern in field.split(",") if pattern.lower() != name.lower()]
    if field.startswith("|") or not others:
        return None
    negation = [f"!{name}"] if re.search(r"[*?]", field) else []
    return f"{','.join(others + negation)} {rest}"


def _edit_file(path: Path, transform: Callable[[Path, list[str]], list[str]]) -> None:
    # The file is often a symlink into a dotfiles directory.
    path = path.resolve()
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock")):
            text = read_text(str(path))
            before = text.removesuffix("\n").split("\n") if text else []
            after = transform(path, before)
            if after != before:
                mode = 0o600 if text is None else stat.S_IMODE(path.stat().st_mode)
                write_text(str(path), "".join(f"{line}\n" for line in after), mode)
    except OSError as error:
        raise ProvisioningError(
            f"{path} cannot be written: {error.strerror}.",
            "Make it and its directory writable, or set another UserKnownHostsFile.",
        ) from None
