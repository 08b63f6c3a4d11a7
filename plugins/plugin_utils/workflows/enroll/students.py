"""Computes the desired state of a board's student accounts."""

from collections.abc import Sequence

from ....module_utils.core.errors import ProvisioningError
from ....module_utils.resources.students.types import DesiredStudent, StudentsDesiredState
from ...board.board import Board
from ...core.text import join_names
from ...settings.students.roster import FILE_VARIABLE, NAMES_VARIABLE
from ...state.run import RunValue
from ...store.store import Store
from ..findings import list_admin_names
from .identity import HostIdentity
from .options import DETAILS_VARIABLE, EnrollOptions, StudentOptions
from .uids import reserve_uids

_ALL = "all"


def _get_listed_names(host: str) -> RunValue[list[str]]:
    return RunValue("listed students", host)


def register_listed_names(host: str, options: StudentOptions) -> None:
    _get_listed_names(host).save(options.roster.names)


def get_desired_students(
    board: Board,
    options: EnrollOptions,
    admin: str,
    identities: Sequence[HostIdentity],
    errors: list[ProvisioningError],
) -> StudentsDesiredState | None:
    """Return None if no list is set. Add to `errors` the students that cannot be enrolled."""
    students, roster = options.students, options.students.roster
    _note_unused_entries(board, students)
    if not {NAMES_VARIABLE, FILE_VARIABLE} & set(students.variables):
        return None
    skipped = {admin, *roster.class_list.skipped_names, *(set(roster.names) - set(students.details))}
    names = [name for name in students.details if name not in skipped]
    if admin in students.details and (admin in roster.rows or admin in students.described_names):
        cause = f"The student {admin} has the name of ansible_user, and so gets no key or password."
        errors.append(
            ProvisioningError(cause, "Give the student another name. Your own keys belong in enroll_keys.")
        )
    elif admin in students.details:
        board.state.add_notes(f"{admin} is listed as a student, but is ansible_user.")
    # The entire class, so that a UID does not depend on which board is enrolled first.
    requested = {**dict.fromkeys(names), **{name: row.uid for name, row in roster.class_list.rows.items()}}
    path = Store.from_settings(board.settings).root / "students/uids.json"
    uids = reserve_uids(path, requested, [identity.uids for identity in identities], board.check_mode)
    adopted = {*(names if name == _ALL else [name]) for name in options.adopted}
    return StudentsDesiredState(
        students={name: _describe_student(name, uids[name], students) for name in names},
        variables=students.variables,
        skipped=sorted(skipped),
        adopted=sorted(adopted),
        admins=list_admin_names(board.settings),
    )


def _describe_student(name: str, uid: int, options: StudentOptions) -> DesiredStudent:
    row, details = options.roster.rows.get(name), options.details[name]
    return DesiredStudent(
        uid=uid,
        full_name=row.full_name if row else None,
        password=details.password,
        variable=FILE_VARIABLE if row else NAMES_VARIABLE,
        keys=dict.fromkeys(details.keys, DETAILS_VARIABLE)
        | dict.fromkeys(row.keys if row else [], FILE_VARIABLE),
    )


def _note_unused_entries(board: Board, options: StudentOptions) -> None:
    unused = set(options.described_names) - set(options.roster.class_list.rows)
    for host in board.settings.variables["groups"]["all"] if unused else []:
        unused -= set(_get_listed_names(host).load() or [])
    if unused:
        listing = join_names(sorted(unused))
        board.state.add_notes(
            f"{DETAILS_VARIABLE} has {listing}, whom no board of this run lists as a student."
        )
