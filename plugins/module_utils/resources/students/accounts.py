"""The students' accounts. Only those that the record lists as managed are ever locked or deleted."""

import os
import pwd
import stat
from functools import partial
from typing import Any, Callable, Dict, List, Optional, cast

from ...core.commands import run_command
from ...core.errors import ProvisioningError
from ...core.records import Record, load_record
from ...core.types import ErrorReport, JsonObject
from ..base import Resource, Step
from ..enroll.accounts import USERADD
from ..enroll.authorized_keys import (
    RELATIVE_PATH,
    list_missing_keys,
    read_authorized_keys,
    remove_keys,
    update_authorized_keys,
)
from ..enroll.privileges import find_privileged_accounts
from ..enroll.users import (
    NO_PASSWORD_HASHES,
    find_account,
    read_shadow_entries,
    set_password,
)
from .conflicts import find_account_conflict, find_creation_conflict
from .sessions import LOCKED_EXPIRY, end_sessions, list_active_uids, set_expiry
from .types import (
    DesiredStudent,
    StudentsDesiredState,
    StudentsSavedState,
    StudentState,
    get_home,
    is_managed,
)

CREATION_PREFIX = "create the account "
HOME_MODE = 0o700


def list_managed_accounts() -> Dict[str, pwd.struct_passwd]:
    saved_state = cast(StudentsSavedState, load_record(StudentAccounts.name).saved_state)
    accounts = filter(None, map(find_account, sorted(saved_state.get("accounts", {}))))
    return {account.pw_name: account for account in accounts if is_managed(account, saved_state)}


class StudentAccounts(Resource[StudentsDesiredState, StudentsSavedState, Dict[str, StudentState]]):
    """An error of one student is returned under `errors`, and does not stop the others."""

    name = "student_accounts"

    def __init__(self, desired_state: StudentsDesiredState, record: Record) -> None:
        super().__init__(desired_state, record)
        self._students = desired_state["students"]
        self._accounts = self.saved_state.setdefault("accounts", {})
        self._added_keys = self.saved_state.setdefault("keys", {})
        self._errors: Dict[str, ErrorReport] = {}
        self._keyless_names: List[str] = []

    def observe(self) -> Dict[str, StudentState]:
        names = {*self._students, *self._accounts, *self._added_keys, *self.desired_state["adopted"]}
        accounts = {name: find_account(name) for name in sorted(names - set(self.desired_state["skipped"]))}
        privileges = find_privileged_accounts(filter(None, accounts.values()))
        shadow, active_uids, states = read_shadow_entries(), list_active_uids(), {}
        for name, account in accounts.items():
            if account:
                fields = shadow.get(name)
                states[name] = StudentState(
                    account,
                    is_managed(account, self.saved_state),
                    find_account_conflict(
                        account,
                        privileges.get(name),
                        fields is not None,
                        self.desired_state,
                        self.saved_state,
                    ),
                    privileges.get(name),
                    stat.S_IMODE(os.stat(account.pw_dir).st_mode) if os.path.isdir(account.pw_dir) else None,
                    fields[7] if fields else "",
                    fields is not None and fields[1] in NO_PASSWORD_HASHES,
                    account.pw_uid in active_uids,
                    read_authorized_keys(account),
                )
            elif name in self._students:
                states[name] = StudentState(
                    None, conflict=find_creation_conflict(name, self._students[name]["uid"])
                )
        return states

    def plan(self, observed: Dict[str, StudentState]) -> List[Step]:
        return [
            step._replace(apply=partial(self._apply_isolated, name, step.apply))
            for name, state in observed.items()
            for step in self._plan_student(name, state)
        ]

    def _plan_student(self, name: str, state: StudentState) -> List[Step]:
        student = None if state.conflict else self._students.get(name)
        is_adopted = self._is_adopted(name, state)
        is_new = student is not None and state.account is None
        steps = []
        if student and is_new:
            steps.append(Step(CREATION_PREFIX + name, partial(_create_account, name, student)))
        elif is_adopted:
            # record_intent does it.
            steps.append(Step(f"adopt the account {name}", lambda: None))
        if state.account and (state.is_managed or is_adopted):
            steps += self._plan_managed_account(state.account, state, student)
        if student and student["password"] and state.is_password_missing:
            steps.append(
                Step(f"set the password of {name}", partial(set_password, name, student["password"]))
            )
        steps += self._plan_keys(name, state, list(student["keys"]) if student else [])
        # Last, so that no revoked key works in between.
        if student and state.is_managed and "previous_expiry" in self._accounts[name]:
            steps.append(Step(f"unlock {name}", partial(self._unlock_account, name)))
        elif student and state.is_managed and self._accounts[name]["variable"] != student["variable"]:
            steps.append(Step(f"record that {student['variable']} lists {name}", lambda: None))
        return steps

    def _plan_managed_account(
        self, account: pwd.struct_passwd, state: StudentState, student: Optional[DesiredStudent]
    ) -> List[Step]:
        name, steps = account.pw_name, []
        if self._is_former_student(name, state) and (state.expiry != LOCKED_EXPIRY or state.is_active):
            steps.append(Step(f"lock {name} and end its sessions", partial(_lock_account, account)))
        if state.home_mode is None and student:
            command = ["mkhomedir_helper", name, "077"]
            steps.append(Step(f"create {account.pw_dir}", partial(run_command, command)))
        if state.home_mode != HOME_MODE and (state.home_mode is not None or student):
            steps.append(Step(f"make {account.pw_dir} private", partial(os.chmod, account.pw_dir, HOME_MODE)))
        if student and student["full_name"] not in (None, account.pw_gecos):
            command = ["usermod", f"--comment={student['full_name']}", "--", name]
            steps.append(Step(f"set the full name of {name}", partial(run_command, command)))
        return steps

    def _plan_keys(self, name: str, state: StudentState, keys: List[str]) -> List[Step]:
        revoked_keys = self._list_revoked_keys(name) if state.account else []
        missing_keys = self._list_missing_keys(name, state, keys)
        if not (revoked_keys or (missing_keys and state.authorized_keys is not None)):
            return []
        verb = "replace" if revoked_keys and missing_keys else "revoke" if revoked_keys else "authorize"
        return [Step(f"{verb} keys for {name}", partial(self._update_keys, name, keys, revoked_keys))]

    def _list_missing_keys(self, name: str, state: StudentState, keys: List[str]) -> List[str]:
        return list_missing_keys(
            keys, remove_keys(state.authorized_keys or "", self._list_revoked_keys(name))
        )

    def _is_adopted(self, name: str, state: StudentState) -> bool:
        is_candidate = state.account is not None and not (state.is_managed or state.conflict)
        return is_candidate and name in self.desired_state["adopted"]

    def _is_former_student(self, name: str, state: StudentState) -> bool:
        variable = self._accounts[name]["variable"] if state.is_managed else None
        return name not in self._students and variable in (None, *self.desired_state["variables"])

    def _list_revoked_keys(self, name: str) -> List[str]:
        student, variables = self._students.get(name), self.desired_state["variables"]
        managed = self._accounts.get(name)
        if not student and managed and managed["variable"] not in (None, *variables):
            return []
        return [
            key
            for key, variable in self._added_keys.get(name, {}).items()
            if variable in variables and not (student and key in student["keys"])
        ]

    def record_intent(self, observed: Dict[str, StudentState]) -> None:
        for name, state in observed.items():
            student, account = self._students.get(name), state.account
            if state.conflict:
                continue
            if account is None and student:
                self._accounts[name] = {"uid": student["uid"], "home": get_home(name)}
                self._added_keys.pop(name, None)
            elif account and self._is_adopted(name, state):
                self._accounts[name] = {"uid": account.pw_uid, "home": account.pw_dir, "variable": None}
            is_ours = account is None or is_managed(account, self.saved_state)
            if student:
                # In an account that is not managed, a key that was there before is its owner's.
                keys = (
                    student["keys"]
                    if is_ours
                    else self._list_missing_keys(name, state, list(student["keys"]))
                )
                self._added_keys.setdefault(name, {}).update({key: student["keys"][key] for key in keys})
                if is_ours:
                    self._accounts[name]["variable"] = student["variable"]
            elif is_ours and self._is_former_student(name, state):
                self._accounts[name].setdefault("previous_expiry", state.expiry)

    def _apply_isolated(self, name: str, apply: Callable[[], Any]) -> Any:
        if name in self._errors:
            return False
        try:
            return apply()
        except ProvisioningError as error:
            self._errors[name] = {"cause": error.cause, "remedy": error.remedy}
        except OSError as error:
            cause = f"The account {name} cannot be updated: {error.filename}: {error.strerror}."
            self._errors[name] = {"cause": cause, "remedy": "Check that path on the board, then run again."}
        return False

    def _update_keys(self, name: str, keys: List[str], revoked_keys: List[str]) -> bool:
        try:
            update_authorized_keys(pwd.getpwnam(name), keys, revoked_keys)
        except OSError as error:
            if revoked_keys:
                raise ProvisioningError(
                    f"An old key of {name} cannot be removed from ~{name}/{RELATIVE_PATH}: {error.strerror}.",
                    "Delete that file on the board, then run again.",
                ) from None
            # The state of a student's home directory must not fail the enrollment.
            self._keyless_names.append(name)
            return False
        for key in revoked_keys:
            del self._added_keys[name][key]
        return True

    def _unlock_account(self, name: str) -> None:
        set_expiry(name, self._accounts[name]["previous_expiry"])
        del self._accounts[name]["previous_expiry"]

    def describe(self, observed: Dict[str, StudentState]) -> JsonObject:
        names_by_note: Dict[str, List[str]] = {}
        for name, state in observed.items():
            for note in [] if state.conflict or name in self._errors else self._list_notes(name, state):
                names_by_note.setdefault(note, []).append(name)
        conflicts = [state.conflict for state in observed.values() if state.conflict]
        return {
            "notes": [note.format(", ".join(names)) for note, names in names_by_note.items()],
            "errors": [*conflicts, *self._errors.values()],
        }

    def _list_notes(self, name: str, state: StudentState) -> List[str]:
        """Return templates, in which {} stands for the names of all accounts that share the note."""
        student, notes = self._students.get(name), []
        if not student:
            if state.is_managed and state.expiry == LOCKED_EXPIRY:
                return ["Locked, with their files kept: {}."]
            if state.is_managed and not self._is_former_student(name, state):
                return [f"Left as they are, because {self._accounts[name]['variable']} is unset: {{}}."]
            return []
        if student["keys"] and (state.authorized_keys is None or name in self._keyless_names):
            notes.append(f"{{}} got no key: ~/{RELATIVE_PATH} is not a writable file.")
        elif state.is_password_missing and not (
            student["keys"] or student["password"] or state.authorized_keys
        ):
            notes.append(
                "{} cannot log in yet: give a key in the class list, or a password in enroll_students."
            )
        if state.privilege:
            notes.append("Listed as students, but able to become root: {}.")
        elif state.account and not state.is_managed and name not in self.desired_state["adopted"]:
            notes.append(
                "No record says that enroll created these accounts, so it never locks or deletes them: {}. "
                "To manage them, add -e enroll_adopt=all."
            )
        if state.account and state.account.pw_uid != student["uid"]:
            notes.append("These existing accounts keep a UID that differs from their UID in the fleet: {}.")
        return notes

    def get_recordable_state(self) -> JsonObject:
        return {}


def _create_account(name: str, student: DesiredStudent) -> None:
    options = [
        f"--uid={student['uid']}",
        f"--home-dir={get_home(name)}",
        f"--comment={student['full_name'] or ''}",
    ]
    run_command([*USERADD, "--user-group", *options, "--", name])
    os.chmod(get_home(name), HOME_MODE)


def _lock_account(account: pwd.struct_passwd) -> None:
    set_expiry(account.pw_name, LOCKED_EXPIRY)
    end_sessions(account)
