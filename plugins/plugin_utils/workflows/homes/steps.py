"""The `collect` playbook, and the part of `remove` that deletes students."""

import contextlib
from collections.abc import Iterator
from functools import partial

from ....module_utils.core.errors import ProvisioningError
from ....module_utils.core.types import JsonObject
from ....module_utils.operations.homes.deletion import delete_students, list_managed_names
from ....module_utils.operations.homes.packing import (
    ARCHIVE,
    HomeSurvey,
    delete_archive,
    pack_home,
    survey_homes,
)
from ....module_utils.operations.homes.restoring import require_space, restore_home
from ....module_utils.system.facts.gather import gather_facts
from ...board.board import Board
from ...board.connection import UnreachableError
from ...core.errors import deserialize_errors, raise_errors
from ...core.text import join_names
from ...settings import parsing
from ...settings.students.names import parse_account_names
from ...settings.students.roster import read_roster
from ...settings.unknown_names import find_unknown_names
from ...state.host import Phase, PhaseResult
from ..actions import skip_task
from .archives import Archive, ArchiveDirectory


def collect_homes(board: Board) -> JsonObject:
    if board.is_build_host_only:
        board.state.results[Phase.HOMES] = PhaseResult.NOT_APPLICABLE
        return skip_task("This is not a board.")
    raise_errors(find_unknown_names(board.settings.variables))
    should_restore = board.settings.get("collect_restore", parsing.parse_boolean)
    directory = ArchiveDirectory.from_settings(board.settings, board.host)
    listed_names = read_roster(board.settings).names
    board.state.facts = board.query(gather_facts)
    surveys = board.query(survey_homes, listed_names)
    if should_restore:
        _restore_homes(board, directory, surveys, listed_names)
    else:
        _archive_homes(board, directory, surveys)
    return {"changed": bool(board.state.changes), "steps": board.state.changes}


def _note_names(board: Board, label: str, names: list[str]) -> None:
    if names:
        board.state.add_notes(f"{label}: {join_names(names)}.")


@contextlib.contextmanager
def _isolate_student(errors: list[ProvisioningError]) -> Iterator[None]:
    """Add an error of the block to `errors`, so that one home does not stop the others."""
    try:
        yield
    except UnreachableError:
        raise
    except ProvisioningError as error:
        errors.append(error)


def _require_survey(survey: HomeSurvey) -> None:
    if "error" in survey:
        raise deserialize_errors([survey["error"]])


def _archive_homes(board: Board, directory: ArchiveDirectory, surveys: dict[str, HomeSurvey]) -> None:
    errors: list[ProvisioningError] = []
    saved = []
    for name, survey in surveys.items():
        with _isolate_student(errors):
            _require_survey(survey)
            if not _is_archived(board, name, survey, directory.find_latest(name)):
                _archive_home(board, directory, name)
                saved.append(name)
            if survey["unreadable"]:
                raise ProvisioningError(
                    f"The archive of {name} lacks {survey['unreadable']}, which the student cannot read.",
                    "Make those readable for the student or move them away, then run again.",
                )
    if not board.check_mode:
        board.query(delete_archive)
    _note_names(board, "Would save" if board.check_mode else "Saved", saved)
    board.state.add_notes(f"Its archives are in {directory.path}." if surveys else "It has no students.")
    raise_errors(errors)


def _is_archived(board: Board, name: str, survey: HomeSurvey, latest: Archive | None) -> bool:
    # After a re-flash, an archive of the empty home would hide the one to restore.
    if latest and latest.fingerprint != "" and not survey["fingerprint"]:
        board.state.add_notes(f"The home of {name} is empty, so {latest.path.name} stays its last archive.")
        return True
    return latest is not None and latest.fingerprint == survey["fingerprint"] and latest.is_intact()


def _archive_home(board: Board, directory: ArchiveDirectory, name: str) -> None:
    if not board.check_mode:
        packed = board.query(pack_home, name)
        directory.add_archive(name, packed, partial(board.connection.download, ARCHIVE))
        if packed["fingerprint"] is None:
            board.state.add_notes(
                f"The home of {name} changed while it was archived. Collect it again later."
            )
    board.state.add_changes(f"archive the home of {name}")


def _restore_homes(
    board: Board, directory: ArchiveDirectory, surveys: dict[str, HomeSurvey], listed_names: list[str]
) -> None:
    names = directory.list_students()
    if not names and surveys:
        raise ProvisioningError(
            f"{directory.path} has no archives.", "Set collect_directory as it was for collect."
        )
    errors: list[ProvisioningError] = []
    if missing := [name for name in names if name not in surveys and name in listed_names]:
        cause = f"The board has no student account for {join_names(missing)}."
        errors.append(ProvisioningError(cause, "Run edgelab.boards.enroll, then restore again."))
    former = [name for name in names if name not in surveys and name not in listed_names]
    _note_names(board, "Not restored, since they have no account here", former)
    restored, superseding = [], []
    for name in filter(surveys.__contains__, names):
        with _isolate_student(errors):
            _require_survey(surveys[name])
            if archive := directory.find_latest(name):
                label = f"{name} ({archive.path.name})"
                is_different = archive.fingerprint not in ("", surveys[name]["fingerprint"])
                if is_different and _restore_home(board, name, archive):
                    restored.append(label)
                elif len(directory.list_manifests(name)) > 1:
                    superseding.append(label)
    _note_names(board, "Would restore" if board.check_mode else "Restored", restored)
    # A collect between the re-flash and the restore makes the new home the latest archive.
    _note_names(board, "Nothing restored, since the home lacks no file of the latest archive", superseding)
    if superseding:
        board.state.add_notes(
            f"To restore an earlier archive, move the later .json files out of {directory.path}."
        )
    raise_errors(errors)


def _restore_home(board: Board, name: str, archive: Archive) -> bool:
    """Return whether any file was restored. In check mode, assume so."""
    if not archive.is_intact():
        raise ProvisioningError(
            f"{archive.path} is missing or corrupt.",
            "Copy it from a backup, or move its .json file away to restore the archive before it.",
        )
    board.query(require_space, name, archive.path.stat().st_size, archive.unpacked_bytes)
    if not board.check_mode:
        result = board.execute(restore_home, name, board.connection.upload(archive.path), archive.sha256)
        if result["kept_paths"]:
            listing = join_names(list(map(repr, result["kept_paths"])), 5)
            board.state.add_notes(f"{name} keeps the present {listing}. {archive.path} has other versions.")
        if not result["restored_count"]:
            return False
    board.state.add_changes(f"restore the home of {name}")
    return True


def remove_students(board: Board) -> bool:
    """Delete the accounts in remove_students. Return whether that variable names any."""
    names = board.settings.get("remove_students", parse_account_names)
    if not names or board.is_build_host_only:
        return bool(names)
    directory = ArchiveDirectory.from_settings(board.settings, board.host)
    listed_names = read_roster(board.settings).names
    board.state.facts = board.query(gather_facts)
    fingerprints = {}
    for name in [*(board.query(list_managed_names) if name == "all" else [name]) for name in names]:
        latest = directory.find_latest(name)
        fingerprints[name] = [latest.fingerprint or ""] if latest and latest.is_intact() else []
    result = board.execute(delete_students, fingerprints, board.check_mode)
    board.state.add_changes(*(f"delete the account {name} and its home" for name in result["deleted"]))
    _note_names(board, "Deleted, with their homes", [] if board.check_mode else result["deleted"])
    if result["absent"]:
        board.state.add_notes(f"It has no account for {join_names(result['absent'])}.")
    relisted = [name for name in result["deleted"] if name in listed_names]
    _note_names(board, "Still listed, so enroll creates them again", relisted)
    raise_errors(deserialize_errors(result["errors"]).errors)
    return True
