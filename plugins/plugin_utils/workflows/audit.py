"""Reports what `site` would change as drift, with the board's health."""

from collections.abc import Collection

from ...module_utils.core.errors import ProvisioningError
from ...module_utils.core.types import JsonObject
from ...module_utils.operations.findings import list_findings
from ...module_utils.operations.health import HealthReport, collect_health
from ..board.board import Board
from ..board.connection import UnreachableError
from ..board.transport import create_request
from ..core.errors import collect_errors, deserialize_errors, raise_errors
from ..deployment.install import record_smoke_tests
from ..settings import parsing
from ..state.host import Phase
from .actions import merge_results
from .delivery.steps import list_delivery_phases
from .findings import list_admin_names
from .preflight import run_preflight
from .provision import SITE_PHASES, expect_phases, run_pending_phases


def audit_board(board: Board, task_tags: Collection[str]) -> JsonObject:
    board.check_mode, results = True, []
    tags = set(task_tags) - {"always"} if board.shipped else {"always"}
    expect_phases(board, SITE_PHASES, tags)
    errors: list[ProvisioningError] = []
    with collect_errors(errors), board.state.record_phase(Phase.PREFLIGHT):
        if run_preflight(board):
            expect_phases(board, list_delivery_phases(board), tags)
            results = run_pending_phases(board, should_submit_builds=False)
    state = board.state
    state.drift = [f"site would {change}." for change in state.changes]
    state.drift += ["A setting waits for a reboot."] if state.reboot_pending else []
    # A board that failed preflight is the one whose free disk space the admin most needs to see.
    if state.python and not any(isinstance(error, UnreachableError) for error in errors):
        with collect_errors(errors), state.record_phase(Phase.HEALTH):
            _read_health(board)
    board.discard_python()
    if not board.shipped:
        errors += deserialize_errors(state.stack_errors).errors
        errors += [ProvisioningError(sentence) for sentence in state.drift]
    raise_errors(errors)
    return {**merge_results(results), "health": state.health}


def _read_health(board: Board) -> None:
    requests = [create_request(collect_health, board.settings.get("audit_proofs", parsing.parse_boolean))]
    if not board.is_build_host_only:
        requests.append(create_request(list_findings, list_admin_names(board.settings)))
    responses = board.query_each(*requests)
    report: HealthReport = next(responses)
    record_smoke_tests(board, report["proofs"])
    board.state.health = {
        "temperature_c": report["temperature_c"],
        "disk_free_mb": report["disk_free_mb"],
        "reboot_pending": report["reboot_pending"] or board.state.reboot_pending,
    }
    board.state.add_notes(*next(responses, []))
