"""Completes or reverts the change of a stack's resources, which precedes the stack's smoke test."""

from collections.abc import Collection, Iterator

from ...module_utils.core.types import FileReference
from ...module_utils.resources.base import ResourceResult
from ...module_utils.resources.catalog import get_resource_class
from ...module_utils.resources.venv.shared import SharedVenv
from ..board.board import Board
from ..stacks.catalog import RECIPES
from .stack_errors import catch_stack_error, list_failed_stacks


def revert_failed_resources(board: Board, names: Collection[str]) -> None:
    """Return the resources of those stacks in `names` that failed to the state that the installed stack has."""
    for name in list_failed_stacks(board).intersection(names):
        with catch_stack_error(board, name):
            is_reverted = False
            for record_name in _iterate_records(board, name):
                outputs = board.snapshot["resources"].get(record_name, {}).get("outputs", {})
                is_reverted |= "rollback_state" in outputs
                # Later resources are derived from earlier ones.
                if is_reverted:
                    state = outputs.get("rollback_state") or board.snapshot["recorded"][record_name]
                    board.converge(
                        get_resource_class(record_name), state, _list_supplies(board, name), is_eager=False
                    )


def finalize_resources(board: Board, names: Collection[str]) -> list[ResourceResult]:
    """Revert the stacks that failed, and delete what the others' resources retained for a rollback."""
    revert_failed_resources(board, names)
    results = []
    for name in set(names) - list_failed_stacks(board):
        with catch_stack_error(board, name):
            for record_name in _iterate_records(board, name):
                if board.snapshot["resources"].get(record_name, {}).get("steps"):
                    state = board.snapshot["recorded"][record_name]
                    results.append(board.converge(get_resource_class(record_name), state))
    return results


def _list_supplies(board: Board, name: str) -> list[FileReference]:
    stacks = (board.snapshot["recorded"].get(SharedVenv.name) or {}).get("stacks", {})
    return stacks.get(name, {}).get("supplies", [])


def _iterate_records(board: Board, name: str) -> Iterator[str]:
    for record_name in () if board.check_mode else reversed(RECIPES[name].record_names):
        if board.snapshot["recorded"].get(record_name):
            yield record_name
