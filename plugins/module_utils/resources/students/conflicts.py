"""Finds the reason why a student's account must not be created or changed."""

import grp
import os
import pwd
from typing import Any, Callable, Optional

from ...core.types import ErrorReport
from ..enroll.users import is_system_account
from .types import StudentsDesiredState, StudentsSavedState, get_home, is_managed


def find_account_conflict(
    account: pwd.struct_passwd,
    privilege: Optional[str],
    is_local: bool,
    desired_state: StudentsDesiredState,
    saved_state: StudentsSavedState,
) -> Optional[ErrorReport]:
    name, is_adopted = account.pw_name, account.pw_name in desired_state["adopted"]
    student = desired_state["students"].get(name)
    has_credentials = bool(student and (student["keys"] or student["password"]))
    remedy = "Give the student another name."
    if is_managed(account, saved_state):
        if privilege and has_credentials and name not in desired_state["admins"]:
            cause = f"The account {name} can now become root through {privilege}, so no student gets it."
            return {"cause": cause, "remedy": "Remove that access, or add the account to boards_admins."}
        return None
    if not (student or is_adopted):
        return None
    if is_system_account(account):
        return {"cause": f"{name} is a system account.", "remedy": remedy}
    if privilege and (is_adopted or has_credentials):
        cause = f"The existing account {name} can become root through {privilege}, so no student gets it."
        return {"cause": cause, "remedy": f"{remedy} If an earlier run added a key, remove it there."}
    if is_adopted and not (is_local and _owns_home(account)):
        cause = f"{name} cannot be adopted: it is not a local account that owns its home directory."
        return {"cause": cause, "remedy": "Remove it from enroll_adopt."}
    return None


def _owns_home(account: pwd.struct_passwd) -> bool:
    return os.path.lexists(account.pw_dir) and os.lstat(account.pw_dir).st_uid == account.pw_uid


def find_creation_conflict(name: str, uid: int) -> Optional[ErrorReport]:
    prefix, home = f"The account {name} cannot be created", get_home(name)
    if _is_known(pwd.getpwuid, uid):
        cause = f"{prefix}: its UID {uid} belongs to {pwd.getpwuid(uid).pw_name} here."
        return {"cause": cause, "remedy": "Give the student another one in the class list's uid column."}
    if _is_known(grp.getgrnam, name):
        return {"cause": f"{prefix}: a group has that name.", "remedy": "Give the student another name."}
    if os.path.lexists(home) and os.lstat(home).st_uid != uid:
        cause = f"{prefix}: {home} exists, and belongs to the UID {os.lstat(home).st_uid}."
        return {"cause": cause, "remedy": "Move it away, or give the student that UID in the class list."}
    return None


def _is_known(look_up: Callable[[Any], object], key: object) -> bool:
    try:
        look_up(key)
    except KeyError:
        return False
    return True
