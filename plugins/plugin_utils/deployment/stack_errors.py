"""A failed stack does not stop the board's other stacks."""

import contextlib
from collections.abc import Iterator

from ...module_utils.core.errors import ProvisioningError
from ..board.board import Board
from ..board.connection import UnreachableError
from ..core.errors import serialize_errors
from ..stacks.catalog import RECIPES
from ..store.store import CorruptEntryError


def fail_stack(board: Board, name: str, error: ProvisioningError) -> None:
    """Record `error` for the stack. A lost connection stops the board, and a corrupt entry is retried."""
    if isinstance(error, UnreachableError | CorruptEntryError):
        raise error
    for report in serialize_errors(error):
        board.state.add_errors({**report, "stack": name})


@contextlib.contextmanager
def catch_stack_error(board: Board, name: str) -> Iterator[None]:
    try:
        yield
    except ProvisioningError as error:
        fail_stack(board, name, error)


def list_failed_stacks(board: Board) -> set[str]:
    return {error["stack"] for error in board.state.stack_errors}


def validate_dependencies(board: Board, name: str) -> None:
    for dependency in RECIPES[name].dependencies:
        if dependency in list_failed_stacks(board):
            raise ProvisioningError(f"It needs {dependency}, which failed.", f"Fix {dependency} first.")
