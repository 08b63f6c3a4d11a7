"""Whether sshd accepts passwords."""

import re
from typing import List, NamedTuple, Optional

from ...core.errors import ProvisioningError
from ...core.files import FileState, FileStates, read_file_state
from ...core.types import TypedDict
from ..base import NoSavedState, Resource, Step, plan_files
from ..login import BLOCK_END, BLOCK_START
from . import sshd

# sshd uses the first value that it reads, so this sorts before cloud-init's 50-cloud-init.conf.
DROP_IN = "/etc/ssh/sshd_config.d/00-edgelab.conf"
# Before OpenSSH 8.7 the last two are separate settings, and either lets PAM prompt for a password.
SETTINGS = ("PasswordAuthentication", "KbdInteractiveAuthentication", "ChallengeResponseAuthentication")
BLOCK = BLOCK_START + "".join(f"{setting} no\n" for setting in SETTINGS) + BLOCK_END
_INCLUDE_PATTERN = r"(?im)^[ \t]*Include[ \t]+/etc/ssh/sshd_config\.d/\*\.conf[ \t]*$"


class LoginsState(NamedTuple):
    files: FileStates
    # The users whose password would work despite BLOCK.
    exempt_users: List[str]


class PasswordLoginsDesiredState(TypedDict):
    # True only removes BLOCK.
    allowed: bool
    users: List[str]


class PasswordLogins(Resource[PasswordLoginsDesiredState, NoSavedState, LoginsState]):
    name = "enroll_password_logins"

    def observe(self) -> LoginsState:
        files = {path: read_file_state(path) for path in (sshd.CONFIG, DROP_IN)}
        unmanaged = _remove_managed_block(files[sshd.CONFIG]).content
        sshd.get_effective_settings(unmanaged)
        users = [] if self.desired_state["allowed"] else self.desired_state["users"]
        return LoginsState(files, [user for user in users if _accepts_password(BLOCK + unmanaged, user)])

    def plan(self, observed: LoginsState) -> List[Step]:
        if observed.exempt_users:
            raise ProvisioningError(
                f"A Match block in sshd_config keeps password logins on for {', '.join(observed.exempt_users)}.",
                "Remove that setting from the block, or leave enroll_password_logins empty.",
            )
        desired_files = get_desired_files(observed.files[sshd.CONFIG], self.desired_state["allowed"])
        steps = plan_files(desired_files, observed.files)
        if steps or self.record.unfinished:
            steps.append(Step("restart sshd", sshd.restart_service))
        return steps


def get_desired_files(config: Optional[FileState], allowed: bool) -> FileStates:
    """Use a drop-in if `config` includes those first. Ubuntu 18.04 and older do not support them."""
    unmanaged = _remove_managed_block(config)
    if allowed:
        return {sshd.CONFIG: unmanaged, DROP_IN: None}
    include = re.search(_INCLUDE_PATTERN, unmanaged.content)
    overriding_pattern = rf"(?im)^[ \t]*(Match|Include|{'|'.join(SETTINGS)})\b"
    if include and not re.search(overriding_pattern, unmanaged.content[: include.start()]):
        return {DROP_IN: FileState(BLOCK), sshd.CONFIG: unmanaged}
    return {sshd.CONFIG: unmanaged._replace(content=BLOCK + unmanaged.content), DROP_IN: None}


def _remove_managed_block(config: Optional[FileState]) -> FileState:
    if config is None:
        raise ProvisioningError(f"The board has no {sshd.CONFIG}.", "Install openssh-server.")
    return config._replace(content=config.content.replace(BLOCK, ""))


def _accepts_password(config: str, user: str) -> bool:
    settings = sshd.get_effective_settings(config, user)
    return any(settings.get(setting.lower()) == ["yes"] for setting in SETTINGS)
