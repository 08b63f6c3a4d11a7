"""Deletes an account that `enroll` manages, with its home, if an archive has that home as it is."""

import os
import pwd
from typing import Dict, List, Sequence, cast

from ...core.commands import run_command
from ...core.errors import ProvisioningError
from ...core.files import remove_path
from ...core.records import load_record, save_record
from ...core.types import ErrorReport, TypedDict
from ...resources.base import lock_board
from ...resources.enroll.users import find_account, read_shadow_entries
from ...resources.students.accounts import StudentAccounts, list_managed_accounts
from ...resources.students.sessions import LOCKED_EXPIRY, end_sessions, set_expiry
from ...resources.students.types import StudentsSavedState
from .packing import survey_home

CRONTABS = "/var/spool/cron/crontabs"
DELETE_TIMEOUT_SECONDS = 3600


class DeletionResult(TypedDict):
    deleted: List[str]
    absent: List[str]
    errors: List[ErrorReport]


def list_managed_names() -> List[str]:
    return list(list_managed_accounts())


def delete_students(fingerprints: Dict[str, List[str]], check_mode: bool) -> DeletionResult:
    """`fingerprints` has, for each account to delete, those of its intact archives."""
    result, managed = DeletionResult(deleted=[], absent=[], errors=[]), list_managed_accounts()
    for name in fingerprints:
        try:
            if not find_account(name):
                result["absent"].append(name)
                continue
            if name not in managed:
                raise ProvisioningError(
                    f"No record says that enroll created {name}, so it stays.",
                    f"If it is a student's account, run enroll with -e enroll_adopt={name} first.",
                )
            _require_archived(managed[name], fingerprints[name])
            if not check_mode:
                with lock_board():
                    _delete_account(managed[name], fingerprints[name])
            result["deleted"].append(name)
        except ProvisioningError as error:
            result["errors"].append({"cause": error.cause, "remedy": error.remedy})
    return result


def _require_archived(account: pwd.struct_passwd, fingerprints: Sequence[str]) -> None:
    if not os.path.lexists(account.pw_dir):
        return
    name, survey = account.pw_name, survey_home(account)
    if "error" in survey:
        raise ProvisioningError(survey["error"]["cause"], survey["error"]["remedy"])
    if survey["unreadable"]:
        raise ProvisioningError(
            f"{name} is not deleted: no archive has {survey['unreadable']}, which the student cannot read.",
            "Make those readable for the student or move them away, then run collect.",
        )
    if survey["fingerprint"] and survey["fingerprint"] not in fingerprints:
        reason = (
            "has changed since its last archive"
            if fingerprints
            else "has no intact archive in collect_directory"
        )
        raise ProvisioningError(
            f"{name} is not deleted: the home {reason}.", "Run edgelab.boards.collect, then run again."
        )


def _delete_account(account: pwd.struct_passwd, fingerprints: Sequence[str]) -> None:
    name, record = account.pw_name, load_record(StudentAccounts.name)
    saved_state = cast(StudentsSavedState, record.saved_state)
    # Recorded first, so that enroll unlocks an account whose deletion stops here.
    saved_state["accounts"][name].setdefault("previous_expiry", read_shadow_entries()[name][7])
    save_record(StudentAccounts.name, record)
    set_expiry(name, LOCKED_EXPIRY)
    end_sessions(account)
    # Now that nothing can write to the home.
    _require_archived(account, fingerprints)
    run_command(["rm", "-rf", "--one-file-system", "--", account.pw_dir], DELETE_TIMEOUT_SECONDS)
    remove_path(os.path.join(CRONTABS, name))
    run_command(["userdel", "--", name])
    del saved_state["accounts"][name]
    saved_state["keys"].pop(name, None)
    save_record(StudentAccounts.name, record)
