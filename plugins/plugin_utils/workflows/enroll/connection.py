"""The parts of Ansible's private connection API that enroll uses to perform its logins."""

import contextlib
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from ansible.plugins.action import ActionBase

from ....module_utils.core.errors import ProvisioningError


class AnsibleSshConnection:
    """Removes the passwords from Ansible's ssh connection, and routes it through an SshSession."""

    def __init__(self, action: ActionBase) -> None:
        self._action = action
        self._connection = connection = action._connection
        if connection.transport != "ssh":
            raise ProvisioningError(
                f"enroll requires Ansible's ssh connection, not {connection.transport}.",
                "Unset ansible_connection for this host, or exclude it with --limit.",
            )
        password = connection.get_option("password") or connection._play_context.password
        self.password = _normalize_password(password)
        become = connection.become
        self.sudo_password = _normalize_password(become.get_option("become_pass")) if become else None
        # Terminal responds to the prompts, so Ansible requires neither sshpass nor its askpass.
        connection.set_option("password", None)
        connection._play_context.password = None
        # Otherwise a request, which can contain a password, would pass through a file on the board.
        connection.set_option("pipelining", True)
        self.address = str(connection.get_option("host") or connection._play_context.remote_addr)
        self._user_arguments = connection.get_option("ssh_args") or ""
        tokens = map(os.fsdecode, connection._build_command(connection.get_option("ssh_executable"), "ssh"))
        # ssh and the admin's arguments for it.
        self.base_command = [token for token in tokens if not re.fullmatch(r"-v+", token)]
        self.socket_directory = Path(connection.get_option("control_path_dir")).expanduser()

    @contextlib.contextmanager
    def prepend_arguments(self, arguments: Sequence[str], user: str) -> Iterator[None]:
        """In this block, run Ansible's ssh as `user`, with `arguments` before the configured ones."""
        self._connection.set_option("ssh_args", f"{shlex.join(arguments)} {self._user_arguments}")
        self._connection.set_option("remote_user", user)
        try:
            yield
        finally:
            # Ansible would remove its uploads after the task, when this session is closed.
            with contextlib.suppress(Exception):
                self._action.cleanup()
            self._connection._shell.tmpdir = None

    def set_sudo_password(self, password: str | None) -> None:
        if self._connection.become:
            self._connection.become.set_option("become_pass", password)


def _normalize_password(password: object) -> str | None:
    text = os.fsdecode(password) if isinstance(password, bytes) else str(password or "")
    return "".join(text).rstrip("\r\n") or None
