"""The connection to a board, through Ansible's connection plugin."""

import contextlib
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase

from ...module_utils.core.commands import get_output_tail
from ...module_utils.core.disks import MIB, format_size
from ...module_utils.core.errors import ProvisioningError
from ..core.progress import describe_transfer, read_child_offset, track_activity
from ..store.uploads import UploadJournal
from . import remedies
from .remedies import find_remedy

# ssh takes an option's first value, so the admin's options precede these. They detect a cut link within 25 s.
# Without EscapeChar, a sudo password that starts with ~. would close the connection.
SSH_OPTIONS = "-o ServerAliveInterval=5 -o ServerAliveCountMax=4 -o EscapeChar=none"
CONNECT_TIMEOUT_SECONDS = 20
# A board that is compiling needs more than Ansible's 10 s to show sudo's prompt.
SUDO_TIMEOUT_SECONDS = 60

_STARTED = "edgelab-started"
# Prints the file system of the directory that contains, or would contain, $1.
_FREE_SPACE_SCRIPT = 'd=$1; until [ -e "$d" ]; do d=$(dirname "$d"); done; LC_ALL=C df -Pk "$d"'


class UnreachableError(ProvisioningError):
    """SSH failed, or the connection was lost."""


class PrivilegeError(ProvisioningError):
    """The login succeeded, but sudo did not."""


class BoardConnection:
    def __init__(self, action: ActionBase) -> None:
        self._action = action
        self._plugin = action._connection
        self.is_ssh: bool = self._plugin.transport == "ssh"
        # After a loss, each further command would wait for its own timeout.
        self.is_lost = False
        self.uploads = UploadJournal(action._play_context.remote_addr, action._play_context.port)
        if self.is_ssh:
            self._set_default("pipelining", True)
            # Uploads are compressed already, and ssh's -C would limit them to the speed of zlib.
            self._set_default("ssh_args", self._plugin.get_option("ssh_args").removeprefix("-C "))
            if self._set_default("timeout", SUDO_TIMEOUT_SECONDS):
                self._append_option("ssh_args", f"-o ConnectTimeout={CONNECT_TIMEOUT_SECONDS}")
            self._append_option("ssh_common_args", SSH_OPTIONS)

    def _set_default(self, option: str, value: object) -> bool:
        """Set `option` unless the admin has. Return whether it was set."""
        if is_default := self._plugin.get_option_and_origin(option)[1] == "default":
            self._plugin.set_option(option, value)
        return is_default

    def _append_option(self, option: str, arguments: str) -> None:
        configured = self._plugin.get_option(option) or ""
        if arguments not in configured:
            self._plugin.set_option(option, f"{configured} {arguments}")

    def run_shell(self, command: str, stdin: bytes | None = None) -> str:
        """Run `command` as the task's user, in the task's environment. Return both output streams."""
        with self._translate_errors():
            if stdin and not self._action._is_pipelining_enabled("new"):
                with self._explain_upload_errors(len(stdin)):
                    path = self._action._transfer_data(self._get_temporary_path("input"), stdin)
                command, stdin = f"{command} <{shlex.quote(path)}", None
            elif stdin:
                # ssh fails if its input is left unread.
                command += "; cat >/dev/null"
            script = f"echo {_STARTED}; {self._action._compute_environment_string()} {command}"
            result = self._action._low_level_execute_command(script, in_data=stdin)
        output = f"{result['stderr']}\n{result['stdout']}"
        # Messages are localised, so only the missing marker shows that sudo or the login denied the command.
        if result["rc"] and _STARTED not in output:
            raise create_start_error(output)
        return output.replace(_STARTED, "", 1)

    def upload(self, path: Path) -> str:
        size = path.stat().st_size
        with (
            track_activity(lambda: describe_transfer("uploading", read_child_offset(path), size)),
            self._translate_errors(),
            self._explain_upload_errors(size),
        ):
            return self._action._transfer_file(str(path), self._get_temporary_path(path.name))

    def download(self, path: str, destination: Path) -> None:
        with (
            track_activity(lambda: describe_transfer("fetching", read_child_offset(destination), None)),
            self._translate_errors(),
        ):
            self._plugin.fetch_file(path, str(destination))

    def _get_temporary_path(self, name: str) -> str:
        """Return a path in the login user's temporary directory, which Ansible removes after the task."""
        return self.uploads.record_upload(
            f"{self._plugin._shell.tmpdir or self._action._make_tmp_path()}/{name}"
        )

    @contextlib.contextmanager
    def _explain_upload_errors(self, size: int) -> Iterator[None]:
        """Name the file system that `size` bytes did not fit in. Ansible's message may lack or localise that."""
        try:
            yield
        except AnsibleError as error:
            if not re.search("failed to transfer|Failed to create temporary|No space left", str(error)):
                raise
            directory = self._plugin._shell.tmpdir or self._action._remote_expand_user(
                self._action.get_shell_option("remote_tmp", "~/.ansible/tmp"), sudoable=False
            )
            command = shlex.join(["sh", "-c", _FREE_SPACE_SCRIPT, "sh", directory])
            listing = self._action._low_level_execute_command(command, sudoable=False)["stdout"]
            disk = re.search(r" (\d+) +\d+% (/.*)", listing)
            if disk and (free_bytes := int(disk[1]) * 1024) < size + MIB:
                raise ProvisioningError(
                    f"Too little disk: {disk[2].strip()} has {format_size(free_bytes)} free, and an upload of "
                    f"{format_size(size)} to {directory} failed.",
                    "Free some space there, or set ansible_remote_tmp to a directory on another file system.",
                ) from None
            reason = get_output_tail(str(error).partition("In some cases")[0], 5)
            raise ProvisioningError(
                f"An upload to {directory} failed: {reason}",
                "Check that the login user may write there and is within its quota, or set ansible_remote_tmp.",
            ) from None

    @contextlib.contextmanager
    def forward_port(self, board_port: int, controller_port: int) -> Iterator[None]:
        """Forward the board's loopback `board_port` to `controller_port` during this block's commands."""
        configured = self._plugin.get_option("ssh_extra_args") or ""
        # A separate connection, since a shared one would keep the port open afterwards.
        tunnel = f"-S none -o ExitOnForwardFailure=yes -R 127.0.0.1:{board_port}:127.0.0.1:{controller_port}"
        self._plugin.set_option("ssh_extra_args", f"{configured} {tunnel}")
        try:
            yield
        finally:
            self._plugin.set_option("ssh_extra_args", configured)

    def disable_become(self) -> None:
        self._plugin.set_become_plugin(None)

    def reconnect(self) -> None:
        with contextlib.suppress(AnsibleError):
            self._plugin.reset()

    @contextlib.contextmanager
    def _translate_errors(self) -> Iterator[None]:
        self.is_lost = False
        try:
            yield
        except AnsibleError as error:
            translated = translate_error(error)
            self.is_lost = isinstance(translated, UnreachableError)
            raise translated from None


def create_start_error(output: str) -> ProvisioningError:
    """Return the error for the `output` of a login or of sudo that did not start the command."""
    if texts := find_remedy(remedies.SUDO_PROMPTS, output):
        return PrivilegeError(*texts)
    detail = _get_detail(output, 3)
    if "sudo" in output:
        remedy = find_remedy(remedies.SUDO, output) or "Use an account that may run sudo, and add -K."
        return PrivilegeError(f"sudo denied the command: {detail}.", remedy)
    remedy = find_remedy(remedies.LOGIN, output) or "Check the account's shell and its start-up files."
    return ProvisioningError(f"The login did not run the command: {detail or 'it printed nothing'}.", remedy)


def translate_error(error: AnsibleError) -> ProvisioningError:
    message = str(error)
    if texts := find_remedy(remedies.SUDO_PROMPTS, message):
        return PrivilegeError(*texts)
    if "because Host Key checking is enabled" in message:
        return UnreachableError(
            "The board's host key is unknown or has changed, so ssh did not send the password.",
            f"{remedies.REFLASHED} For a new board, run enroll without it.",
        )
    message = re.sub(r"(?m)^(debug\d:|OpenSSH_).*", "", re.split(r"(?i)(?:via|over) ssh: *", message)[-1])
    remedy = find_remedy(remedies.LOGIN, message)
    if not isinstance(error, AnsibleConnectionFailure):
        return ProvisioningError(f"{_get_detail(message, 5)}.", remedy or remedies.UNKNOWN)
    cause = f"The board cannot be reached: {_get_detail(message, 2) or 'the connection was lost'}."
    return UnreachableError(cause, remedy or "Check its power, its cable and its address.")


def _get_detail(output: str, line_count: int) -> str:
    return get_output_tail(
        re.sub(r"(?m)^(debug\d:|(Shared c|C)onnection to \S+ closed\.).*", "", output), line_count
    ).rstrip(".")
