"""Replaces an image's factory password."""

import os
from functools import partial
from typing import Dict, List, NamedTuple

from ...core.errors import ProvisioningError
from ...core.files import read_text, remove_path
from ...core.types import JsonObject, TypedDict
from ..base import NoSavedState, Resource, Step
from .users import find_account, read_password_hash, set_password, verify_password

# While this exists, Armbian's wizard lets anyone at the console set root's password.
ARMBIAN_WIZARD = "/root/.not_logged_in_yet"
AUTOLOGINS = [f"/etc/systemd/system/{unit}@.service.d/override.conf" for unit in ("getty", "serial-getty")]


class PasswordState(NamedTuple):
    outdated_accounts: List[str]
    wizard_files: List[str]


class PasswordsDesiredState(TypedDict):
    # By account name. Accounts that do not exist are skipped.
    passwords: Dict[str, str]


class Passwords(Resource[PasswordsDesiredState, NoSavedState, PasswordState]):
    name = "enroll_passwords"

    def observe(self) -> PasswordState:
        passwords, state = self.desired_state["passwords"], PasswordState([], [])
        for name in filter(find_account, passwords):
            password_hash = read_password_hash(name)
            if password_hash is None:
                cause = f"The password of {name} is managed by a directory service."
                raise ProvisioningError(cause, "Change it there, and leave enroll_new_password empty.")
            if not verify_password(passwords[name], password_hash):
                state.outdated_accounts.append(name)
        if "root" in passwords and os.path.exists(ARMBIAN_WIZARD):
            autologins = [path for path in AUTOLOGINS if "--autologin root" in (read_text(path) or "")]
            state.wizard_files.extend([*autologins, ARMBIAN_WIZARD])
        return state

    def plan(self, observed: PasswordState) -> List[Step]:
        passwords = self.desired_state["passwords"]
        return [
            Step(f"change the password of {name}", partial(set_password, name, passwords[name]))
            for name in observed.outdated_accounts
        ] + [Step(f"remove {path}", partial(remove_path, path)) for path in observed.wizard_files]

    def get_recordable_state(self) -> JsonObject:
        return {"accounts": sorted(self.desired_state["passwords"])}
