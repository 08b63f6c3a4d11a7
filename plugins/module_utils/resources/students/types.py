"""The desired, recorded and observed state of the students' accounts."""

import pwd
from typing import Dict, List, NamedTuple, Optional

from ...core.types import ErrorReport, TypedDict


class DesiredStudent(TypedDict):
    uid: int
    full_name: Optional[str]
    password: Optional[str]
    # The variable that lists the student.
    variable: str
    # Maps each key's line to the variable that has it.
    keys: Dict[str, str]


class StudentsDesiredState(TypedDict):
    students: Dict[str, DesiredStudent]
    # The variables that are set. What came from any other variable stays as it is.
    variables: List[str]
    # Accounts to leave as they are, such as those whose row is invalid.
    skipped: List[str]
    # Existing accounts to manage as if this resource had created them.
    adopted: List[str]
    # Managed accounts that may have been given sudo, such as a tutor's.
    admins: List[str]


class ManagedAccount(TypedDict, total=False):
    uid: int
    home: str
    # None for an account that was adopted without being listed.
    variable: Optional[str]
    # Present while the account is locked: the expiry that it had before.
    previous_expiry: str


class StudentsSavedState(TypedDict, total=False):
    # Both by account name.
    accounts: Dict[str, ManagedAccount]
    # The keys that this resource added, as in DesiredStudent.
    keys: Dict[str, Dict[str, str]]


class StudentState(NamedTuple):
    account: Optional[pwd.struct_passwd]
    is_managed: bool = False
    # Why the account must not be created or changed.
    conflict: Optional[ErrorReport] = None
    privilege: Optional[str] = None
    home_mode: Optional[int] = None
    expiry: str = ""
    is_password_missing: bool = True
    is_active: bool = False
    # None if the account cannot read the file.
    authorized_keys: Optional[str] = ""


def is_managed(account: pwd.struct_passwd, saved_state: StudentsSavedState) -> bool:
    """An account that someone else created later under the same name has another UID or home."""
    managed = saved_state.get("accounts", {}).get(account.pw_name)
    return managed is not None and (managed["uid"], managed["home"]) == (account.pw_uid, account.pw_dir)


def get_home(name: str) -> str:
    return f"/home/{name}"
