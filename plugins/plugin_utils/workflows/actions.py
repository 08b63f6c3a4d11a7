"""The base classes of the action plugins."""

import contextlib
import errno
import gc
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.errors import AnsibleConnectionFailure
from ansible.plugins.action import ActionBase

from ...module_utils.core.disks import format_size
from ...module_utils.core.errors import ProvisioningError
from ...module_utils.core.types import JsonObject
from ...module_utils.resources.base import ResourceResult
from ..board.board import Board
from ..board.connection import BoardConnection
from ..builds.feasibility import validate_build_capacity
from ..core.errors import flatten_errors, serialize_errors
from ..core.private_python import PRIVATE_PYTHON
from ..core.progress import print_progress
from ..core.text import sanitize_values
from ..settings.settings import Settings
from ..state.aliases import validate_unique_name
from ..state.host import HostRunState, Phase

# The collection's playbooks set this variable. In them, a failed board is skipped until the last play.
SHIPPED_PLAY = "_boards_shipped_play"

# A full collection in a worker would copy all the memory that it shares with Ansible's main process, for 60 ms.
os.register_at_fork(after_in_child=gc.freeze)


@dataclass(frozen=True)
class BoardStep:
    """`run` takes the board and the task's arguments, and returns the task's result."""

    run: Callable[..., JsonObject]
    # A step that opens a workflow resets the host's state, and completes the first of these phases.
    opens: tuple[Phase, ...] = ()
    # Such a step also runs on a host that has failed.
    is_final: bool = False


class BoardAction(ActionBase):
    """A task on one board. A ProvisioningError, even a lost connection, becomes a failure that `rescue` sees."""

    _board: Board | None = None

    def get_step(self, arguments: JsonObject) -> BoardStep:
        """May remove from `arguments` those that only select the step."""
        raise NotImplementedError

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> JsonObject:
        super().run(tmp, task_vars)
        variables, arguments, delegate = task_vars or {}, dict(self._task.args), self._task.delegate_to
        # The variable reflects only the command line, and a task's or play's keyword overrides that.
        variables = {**variables, "ansible_check_mode": bool(self._task.check_mode)}
        host, step = str(delegate or variables["inventory_hostname"]), self.get_step(arguments)
        self._board = board = Board(
            state=HostRunState(host, step.opens) if step.opens else HostRunState.load(host),
            connection=BoardConnection(self),
            settings=Settings(variables, self._templar.template, delegate),
            shipped=variables.get(SHIPPED_PLAY) is True and not delegate,
            check_mode=bool(self._task.check_mode),
            is_lockstep=is_lockstep(self),
        )
        if board.shipped and board.state.is_stopped and not step.is_final:
            return skip_task("This host has already failed.")
        try:
            with (
                print_progress(host),
                _translate_os_errors(),
                board.state.record_phase(step.opens[0]) if step.opens else contextlib.nullcontext(),
            ):
                if not step.is_final:
                    validate_unique_name(board.state)
                if not (step.is_final or step.opens):
                    validate_build_capacity(board)
                result = step.run(board, **arguments)
        except ProvisioningError as error:
            result = {**filter_board_keys(error.details), **fail_task(host, error)}
        finally:
            save_error = _try_save(board.state)
        # Without its state, later tasks cannot know what this one did.
        if save_error and not (result.get("failed") or step.is_final):
            result = fail_task(host, save_error)
        if board.state.python == PRIVATE_PYTHON and not delegate:
            # Ansible would otherwise discover the board's own Python, which may be too old for its modules.
            result.setdefault("ansible_facts", {})["discovered_interpreter_python"] = PRIVATE_PYTHON
        return sanitize_values(result)

    def cleanup(self, force: bool = False) -> None:
        # On a lost board this would wait for a timeout, and then replace our failure with "unreachable".
        if not (self._board and self._board.connection.is_lost):
            with contextlib.suppress(AnsibleConnectionFailure):
                super().cleanup(force)
                if self._board:
                    self._board.connection.uploads.clear()


class FleetAction(ActionBase):
    """A task that runs only on the controller."""

    _requires_connection = False

    def execute(self, settings: Settings) -> JsonObject:
        raise NotImplementedError

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> JsonObject:
        try:
            with _translate_os_errors():
                result = self.execute(Settings(task_vars or {}, self._templar.template))
        except ProvisioningError as error:
            result = {"failed": True, "msg": str(error)}
        return sanitize_values(result)


def is_lockstep(action: ActionBase) -> bool:
    """Return whether every host finishes a task before any starts the next, and `run_once` is honoured."""
    return action._task.get_play().strategy.endswith(("linear", "debug"))


@contextlib.contextmanager
def _translate_os_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _create_os_error(error) from None


def _create_os_error(error: OSError) -> ProvisioningError:
    cause = f"The controller cannot write or read {error.filename or 'a file'}: {error.strerror or error}."
    if error.errno not in (errno.ENOSPC, errno.EDQUOT):
        return ProvisioningError(cause, "Check that path on the controller, then run again.")
    # A failed write names no file. The store reports its own.
    directory = Path(constants.DEFAULT_LOCAL_TMP).resolve().parent
    mount = next(path for path in (directory, *directory.parents) if path.is_mount())
    free_size = format_size(shutil.disk_usage(directory).free)
    return ProvisioningError(
        f"{cause} {mount}, which holds Ansible's temporary directory {directory}, has {free_size} free.",
        "Free some space there, or set ANSIBLE_LOCAL_TEMP to a directory on another file system.",
    )


def _try_save(state: HostRunState) -> ProvisioningError | None:
    try:
        state.save()
    except OSError as error:
        return _create_os_error(error)
    return None


def fail_task(host: str, group: ProvisioningError) -> JsonObject:
    message = "\n".join(f"{host}: {error}" for error in flatten_errors(group))
    return {"failed": True, "msg": message, "problems": serialize_errors(group)}


def skip_task(reason: str) -> JsonObject:
    return {"skipped": True, "msg": reason}


def filter_board_keys(values: JsonObject) -> JsonObject:
    """Drop the keys on which Ansible acts. Facts outrank the inventory, so a board must not set them."""
    return {key: value for key, value in values.items() if not key.startswith(("_", "ansible_", "add_"))}


def merge_results(results: Sequence[ResourceResult]) -> JsonObject:
    """Return the result of a task that converged several resources."""
    return {
        **{**filter_board_keys(result["outputs"]) for result in results},
        "changed": any(result["changed"] for result in results),
        "steps": [*result["steps"] for result in results],
        "diff": [*result["diff"] for result in results],
    }
