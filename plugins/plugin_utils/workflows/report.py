"""The last play of every playbook: print the table, and then fail each board that has an error."""

import contextlib

from ansible.utils.display import Display

from ...module_utils.core.errors import ProvisioningError
from ...module_utils.core.types import ErrorReport, JsonObject
from ..board.board import Board
from ..board.interpreter import is_temporary
from ..reporting.fleet_page import render_fleet_page
from ..reporting.inventory_notes import list_inventory_notes
from ..reporting.outcome import Outcome
from ..reporting.packages import find_differing_packages
from ..reporting.table import render_fleet_table
from ..reporting.writer import create_report, get_report_directory, write_report
from ..settings.settings import Settings
from ..state.host import HostRunState
from ..state.run import RunValue
from ..store.store import Store

# False if close_run, which costs a task for each host, has nothing to do on any.
IS_CLOSE_REQUIRED = RunValue[bool]("close required")


def record_failure(settings: Settings, check_mode: bool) -> JsonObject:
    """Save a rescued failure for the table, and exclude the host from the rest of the run."""
    result = settings.variables["ansible_failed_result"]
    state = HostRunState.load(settings.variables["inventory_hostname"])
    state.add_errors(*_list_errors(result))
    state.is_stopped = True
    try:
        state.save()
    except OSError:
        # The controller's disk is full. Ansible keeps the failure in memory for _load_state.
        state.delete()
    return {"changed": False}


def _list_errors(result: JsonObject) -> list[ErrorReport]:
    fallback = ErrorReport(cause=str(result.get("msg", "A task failed.")), remedy="See its error above.")
    return [report.copy() for report in result.get("problems") or [fallback]]


def _load_state(host: str, settings: Settings) -> HostRunState:
    state = HostRunState.load(host)
    if not (state.expected_phases or state.errors):
        result = settings.variables["hostvars"][host].get("ansible_failed_result")
        state.add_errors(*_list_errors(result) if result else [])
    return state


def print_table(settings: Settings, check_mode: bool, name: str | None = None) -> JsonObject:
    IS_CLOSE_REQUIRED.delete()
    with contextlib.suppress(ProvisioningError):  # The table shows an invalid setting.
        Store.from_settings(settings).unregister_run()
    active = set(settings.variables["ansible_play_hosts"])
    states = [_load_state(host, settings) for host in settings.variables["ansible_play_hosts_all"]]
    outcomes = [Outcome.from_state(state, state.host not in active) for state in states]
    has_temporary_python = any(state.python and is_temporary(state.python) for state in states)
    with contextlib.suppress(OSError):  # The controller's disk is full.
        IS_CLOSE_REQUIRED.save(has_temporary_python or any(outcome.failed for outcome in outcomes))
    notes = list_inventory_notes(settings.variables)
    lines = ["", render_fleet_table(outcomes, check_mode), *notes]
    if name:
        differences = find_differing_packages(outcomes)
        report = create_report(
            str(name), outcomes, check_mode=check_mode, notes=notes, differing_packages=differences
        )
        try:
            lines.append(
                write_report(
                    get_report_directory(settings, name), report, render_fleet_page(report, outcomes)
                )
            )
        except ProvisioningError as error:
            # Failing here would fail every board, although all may be fine.
            Display().warning(str(error))
    Display().display("\n".join([*lines, ""]))
    return {"changed": False}


def close_run(board: Board) -> JsonObject:
    board.state.snapshot = None
    board.discard_python()
    if Outcome.from_state(board.state).failed:
        return {"failed": True, "msg": "See the table of boards."}
    return {"changed": False}
