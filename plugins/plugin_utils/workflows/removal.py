"""Removes stacks, or everything that `site` created, from a board."""

from itertools import batched

from ...module_utils.core.errors import ProvisioningError
from ...module_utils.core.types import JsonObject
from ...module_utils.operations.removal import (
    RemovalResult,
    remove_resource,
    remove_unrecorded,
    sort_for_removal,
)
from ...module_utils.operations.snapshot import StateSnapshot
from ...module_utils.resources.base import ResourceResult
from ...module_utils.resources.catalog import get_resource_class
from ..board.board import Board
from ..board.interpreter import InterpreterManager
from ..board.reboots import converge_with_reboot
from ..board.transport import create_request
from ..builds.budget import get_build_directory
from ..core.private_python import PRIVATE_PYTHON
from ..deployment.install import converge_venv, get_installed_stacks
from ..deployment.summary import summarize_installed_venv
from ..deployment.venv_state import resolve_venv_state
from ..settings import parsing
from ..stacks.catalog import RECIPES
from ..stacks.selection import create_venv_base, get_requested_stacks
from ..store.board_registry import update_board_record
from ..store.store import Store
from .actions import skip_task
from .delivery.steps import list_released_keys
from .homes.steps import remove_students

EVERYTHING = "all"


def remove_from_board(board: Board) -> JsonObject:
    try:
        return _remove_named(board)
    finally:
        # Also after an error, since a real run would still remove these.
        if board.check_mode:
            board.state.add_notes(*(f"Would {change}." for change in board.state.changes))


def _remove_named(board: Board) -> JsonObject:
    names = board.settings.get("remove_stacks", parse_removal_names)
    if not remove_students(board) and not names:
        board.state.add_notes(
            "Nothing is named. Add -e remove_stacks=NAME, or -e remove_students=NAME, or all."
        )
        return skip_task(board.state.notes[-1])
    if EVERYTHING in names:
        _remove_everything(board, board.snapshot)
    elif names:
        _remove_stacks(board, board.snapshot, names)
    return {"changed": bool(board.state.changes), "steps": board.state.changes}


def parse_removal_names(value: object) -> list[str]:
    choices = [*RECIPES, EVERYTHING]
    return [
        parsing.parse_choice(token, choices, f"names the unknown stack {token!r}")
        for token in parsing.parse_tokens(value)
    ]


def _remove_stacks(board: Board, snapshot: StateSnapshot, names: list[str]) -> None:
    installed, listed = get_installed_stacks(snapshot), get_requested_stacks(board.settings)
    summarize_installed_venv(board, listed)
    kept = {name: stack for name, stack in installed.items() if name not in names}
    for name in kept:
        if name in RECIPES and (dependencies := sorted(set(RECIPES[name].dependencies) & set(names))):
            raise ProvisioningError(
                f"{name} needs {', '.join(dependencies)}.", f"Add {name} to remove_stacks."
            )
    if kept != installed:
        base = create_venv_base(snapshot, list(installed), board.settings)
        packages = base.installed_packages
        converge_venv(board, base, resolve_venv_state(kept, packages, base, board.settings), listed)
        board.state.add_changes(
            *(f"remove {name} {installed[name]['version']}" for name in installed if name not in kept)
        )
    record_names = [*RECIPES[name].record_names for name in names]
    _remove_resources(board, [name for name in record_names if name in snapshot["recorded"]])
    board.state.add_notes(*(f"{name} is not installed here." for name in names if name not in installed))
    board.state.add_notes(
        *(f"boards_stacks still lists {name}, so site installs it again." for name in names if name in listed)
    )


def _remove_everything(board: Board, snapshot: StateSnapshot) -> None:
    if snapshot["build_keys"]:
        raise ProvisioningError(
            "The board has a build.", "Let it end, or run edgelab.boards.build with --tags cancel."
        )
    if not _remove_resources(board, list(snapshot["recorded"])):
        return
    directory = get_build_directory(board.settings)
    result = board.execute(remove_unrecorded, directory, board.check_mode)
    board.state.add_changes(*result["steps"])
    board.state.add_notes(*result["outputs"]["notes"])
    if not board.check_mode:
        # Through the shell, since our code may be running on this Python.
        if InterpreterManager(board.connection, board.settings).remove_python():
            board.state.add_changes("remove the private Python")
            board.state.python = None if board.state.python == PRIVATE_PYTHON else board.state.python
        released = list_released_keys(snapshot)
        update_board_record(
            Store.from_settings(board.settings),
            board.host,
            snapshot["facts"],
            installed={},
            requested=released,
        )


def _remove_resources(board: Board, record_names: list[str]) -> bool:
    """Return whether all of them are removed, with no reboot pending."""
    is_complete = True
    if any(name.startswith("apt_packages.") for name in record_names):
        record_names = list({*record_names, "apt_packages.base"})
    may_reboot = board.settings.get("boards_allow_reboot", parsing.parse_boolean) and not board.check_mode
    names = sort_for_removal(record_names)
    requests = [create_request(remove_resource, name, board.check_mode) for name in names]
    # A reboot has to precede the next removal, so then each is a command of its own.
    batches = batched(requests, 1 if may_reboot else len(requests) or 1, strict=False)
    removal: RemovalResult
    for name, removal in zip(names, (*board.execute_each(*batch) for batch in batches), strict=True):
        result: ResourceResult = removal
        if result["outputs"].get("reboot_pending") and may_reboot:
            result = converge_with_reboot(
                board, get_resource_class(name), {**removal["desired_state"], "allow_reboot": True}, result
            )
            if not result["outputs"]["reboot_pending"]:
                board.execute(remove_resource, name, board.check_mode)
        is_complete &= not result["outputs"].get("reboot_pending")
        board.state.add_changes(*result["steps"])
        board.state.add_notes(*result["outputs"].get("notes", []))
    return is_complete
