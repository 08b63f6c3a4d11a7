"""The ssh client, with the settings of Ansible and of ssh_config for one board."""

import contextlib
import os
import re
import socket
import subprocess
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from ....module_utils.core.commands import get_output_tail
from ....module_utils.core.errors import ProvisioningError
from ....module_utils.core.records import compute_digest
from ...state.run import get_run_directory
from .connection import AnsibleSshConnection
from .known_hosts import KnownHosts

# Whatever the admin's settings, a password goes only to a verified host, and nothing is forwarded to it.
_ENFORCED_OPTIONS = {
    "StrictHostKeyChecking": "yes",
    "UpdateHostKeys": "no",
    "ForwardAgent": "no",
    "ClearAllForwardings": "yes",
    "ControlPersist": "no",
    "LogLevel": "INFO",
    # A password may begin with ~.
    "EscapeChar": "none",
}


class SshClient:
    def __init__(self, connection: AnsibleSshConnection, host: str) -> None:
        self.connection = connection
        self.password = connection.password
        self._address, self._command = connection.address, connection.base_command
        # For a key that is not yet trusted, or that must not or cannot be written to the user's known_hosts.
        self.candidate_file = get_run_directory() / "known_hosts" / compute_digest(host)
        self.candidate_file.parent.mkdir(parents=True, exist_ok=True)
        self.user = self.get_setting("user")

    def create_socket_path(self) -> Path:
        self.connection.socket_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.connection.socket_directory / os.urandom(5).hex()

    def build_command(
        self, options: Mapping[str, object], *flags: str, remote: str | None = None
    ) -> list[str]:
        """Put `options` before the configured ones, since ssh uses the first value of an option."""
        executable, *configured = self._command
        arguments = [*self.format_options(options), *flags, *configured]
        return [executable, *arguments, "--", self._address, *([remote] if remote else [])]

    def format_options(self, options: Mapping[str, object]) -> list[str]:
        merged: dict[str, object] = {**_ENFORCED_OPTIONS}
        if self.candidate_file.exists():
            merged |= {"UserKnownHostsFile": self.candidate_file, "GlobalKnownHostsFile": os.devnull}
            merged |= {"CheckHostIP": "no", "HashKnownHosts": "no"}
        merged |= options
        return [
            *("-o", f'{name}="{value}"' if isinstance(value, Path) else f"{name}={value}")
            for name, value in merged.items()
        ]

    @cached_property
    def _configuration(self) -> list[tuple[str, str]]:
        process = subprocess.run([*self._command, "-G", "--", self._address], capture_output=True, text=True)
        if process.returncode:
            raise ProvisioningError(
                f"ssh rejects its settings: {get_output_tail(process.stderr)}",
                "Correct your ssh configuration, or the host's ansible_ssh_* variables.",
            )
        return re.findall(r"(?m)^(\S+) (.*)$", process.stdout)

    def get_setting(self, name: str) -> str:
        return next((value for key, value in self._configuration if key == name), "")

    def get_paths(self, name: str) -> list[Path]:
        """Return the paths of the setting `name`. ssh prints several on one line, without quotes."""
        values = [value for key, value in self._configuration if key == name and value != "none"]
        tokens = {
            "%d": str(Path.home()),
            "%h": self.get_setting("hostname"),
            "%n": self._address,
            "%p": self.get_setting("port"),
            "%r": self.get_setting("user"),
        }
        return [
            Path(re.sub(r"%.", lambda match: tokens.get(match[0], match[0]), part)).expanduser()
            for value in values
            for part in re.split(r" (?=[/~%])", value)
        ]

    @cached_property
    def user_known_hosts(self) -> KnownHosts:
        """It has no files if ssh is configured to store no host keys."""
        host, port, alias = map(self.get_setting, ("hostname", "port", "hostkeyalias"))
        addresses: set[str] = set()
        if self.get_setting("checkhostip") == "yes":
            with contextlib.suppress(OSError):
                addresses = {str(info[4][0]) for info in socket.getaddrinfo(host, None)} - {host}
        name, *aliases = [name if port == "22" else f"[{name}]:{port}" for name in (host, *addresses)]
        files = [path for path in self.get_paths("userknownhostsfile") if path != Path(os.devnull)]
        return KnownHosts(alias or name, files, self.get_setting("hashknownhosts") == "yes", aliases)

    @property
    def known_hosts(self) -> KnownHosts:
        """The files that enroll's connections are verified against."""
        if self.candidate_file.exists():
            return KnownHosts(self.user_known_hosts.name, [self.candidate_file])
        return self.user_known_hosts
