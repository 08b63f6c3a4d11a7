"""What preflight, `bundle` and the role `models` call."""

from collections.abc import Collection

from ....module_utils.core.errors import ProvisioningError
from ....module_utils.core.types import JsonObject
from ....module_utils.operations.snapshot import DiskDemand, StateSnapshot
from ....module_utils.resources.base import ResourceResult
from ....module_utils.resources.delivery.models import DeliveredModels
from ....module_utils.resources.delivery.trees import DeliveredFiles
from ....module_utils.resources.delivery.types import TreePart
from ...board.board import Board
from ...builds.rounds import IS_LOCKSTEP, requires_round
from ...builds.run_state import list_open_keys
from ...core.errors import collect_errors, deserialize_errors
from ...deployment.install import get_installed_stacks
from ...deployment.source_order import select_plan
from ...settings.settings import Settings
from ...stacks.selection import VenvBase
from ...state.host import Phase
from ...state.run import RunValue
from ...store.board_registry import KeysByStack, load_board_record
from ...store.store import Store
from ..actions import fail_task, merge_results, skip_task
from ..build_steps import build_alone
from . import compiled_models, files, model_sources
from .models import ROW_PREFIX, create_missing_runtime_error, deliver_models
from .sources import SOURCES_SUFFIX, record_keys
from .transfer import get_recorded_trees

VARIABLES = frozendict({Phase.FILES: files.VARIABLE, Phase.MODELS: model_sources.VARIABLE})
_TRIGGERS = frozendict(
    {Phase.FILES: (files.VARIABLE,), Phase.MODELS: (model_sources.VARIABLE, *compiled_models.VARIABLES)}
)
_RESOURCES = frozendict({Phase.FILES: DeliveredFiles, Phase.MODELS: DeliveredModels})


def list_delivery_phases(board: Board) -> list[Phase]:
    """Return the phases that preflight found to apply. Its snapshot may be invalid by now."""
    return _get_phases_value(board).load() or []


def _get_phases_value(board: Board) -> RunValue[list[Phase]]:
    return RunValue("delivery phases", board.host)


def _find_phases(board: Board) -> list[Phase]:
    """Return the phases whose variable is set, or was in an earlier run."""
    if board.is_build_host_only:
        return []
    recorded = board.snapshot["recorded"]
    return [
        phase
        for phase, variables in _TRIGGERS.items()
        if any(map(board.settings.is_set, variables)) or _RESOURCES[phase].name in recorded
    ]


def validate_deliveries(
    board: Board, stack_names: list[str], base: VenvBase, errors: list[ProvisioningError]
) -> list[DiskDemand]:
    """Add to `errors`. Return the least space that is needed: the exact check precedes the first upload."""
    if not (phases := _find_phases(board)):
        _get_phases_value(board).delete()
        return []
    _get_phases_value(board).save(phases)
    parts: dict[Phase, list[TreePart]] = {}
    with collect_errors(errors):
        sources = files.ensure_file_sources(board.host, board.settings, board.check_mode)
        parts[Phase.FILES] = list((sources or {}).values())
    with collect_errors(errors):
        models = model_sources.ensure_model_sources(board.host, board.settings) or {}
        parts[Phase.MODELS] = [options["source"] for options in models.values()]
        version = _predict_onnxruntime_version(board, stack_names, base) if models else None
        for name, options in models.items() if version else ():
            with collect_errors(errors):
                model_sources.validate_model_version(name, options, str(version))
    demands: list[DiskDemand] = []
    for phase, requested in parts.items():
        recorded = [*tree["parts"] for tree in get_recorded_trees(board, _RESOURCES[phase]).values()]
        if (size := _sum_sizes(requested) - _sum_sizes(recorded)) > 0:
            demands.append({**board.snapshot["disk"], "size": size, "purpose": VARIABLES[phase]})
    return demands


def _sum_sizes(parts: list[TreePart]) -> int:
    return sum({part["sha256"]: part["size"] for part in parts}.values())


def _predict_onnxruntime_version(board: Board, stack_names: list[str], base: VenvBase) -> str | None:
    """Return None if only the wheel has the version. The model is then rejected before its delivery."""
    if "onnxruntime" in stack_names:
        return select_plan("onnxruntime", base, board.settings).version
    if stack := get_installed_stacks(board.snapshot).get("onnxruntime"):
        return stack["version"]
    raise create_missing_runtime_error()


def run_delivery_phases(board: Board, pending: Collection[Phase]) -> list[ResourceResult]:
    results = files.deliver_files(board) if Phase.FILES in pending else []
    return results + (deliver_models(board) if Phase.MODELS in pending else [])


def _is_pending(board: Board, phase: Phase) -> bool:
    if board.shipped:
        return phase in board.state.list_phases(None)
    return phase not in board.state.results and phase in _find_phases(board)


def run_files_step(board: Board) -> JsonObject:
    if not board.shipped:
        board.state.results.pop(Phase.FILES, None)
    if not _is_pending(board, Phase.FILES):
        return skip_task("This host has no files to receive.")
    return merge_results(files.deliver_files(board))


def run_models_step(board: Board, is_first: bool = False) -> JsonObject:
    """Deliver the host's models, as soon as it waits for no engine."""
    IS_LOCKSTEP.save(board.is_lockstep)
    state, results = board.state, []
    if is_first and not board.shipped:
        # A playbook may run the role several times.
        state.results.pop(Phase.MODELS, None)
        state.errors = [error for error in state.errors if not error.get("stack", "").startswith(ROW_PREFIX)]
    if board.is_lockstep and set(state.requested_builds) & set(list_open_keys()):
        return skip_task("This board waits for an engine.")
    while (
        _is_pending(board, Phase.MODELS) and not (results := deliver_models(board)) and not board.is_lockstep
    ):
        build_alone(board)
    result = merge_results(results) if results else skip_task("This host has no model to receive now.")
    errors = [error for error in state.stack_errors if error["stack"].startswith(ROW_PREFIX)]
    # A shipped playbook reports them in its table. Elsewhere, a failed board could no longer build for others.
    if errors and not board.shipped and not requires_round():
        return {"changed": result.get("changed", False), **fail_task(board.host, deserialize_errors(errors))}
    return result


def prefetch_deliveries(host: str, settings: Settings) -> set[str]:
    """Store what the inventory names for `host`, and return its keys. The host's record names its engines."""
    store, keys = Store.from_settings(settings), set[str]()
    models = model_sources.ensure_model_sources(host, settings)
    sources = {
        files.VARIABLE: files.ensure_file_sources(host, settings, check_mode=False),
        model_sources.VARIABLE: {name: options["source"] for name, options in (models or {}).items()},
    }
    for variable, parts in sources.items():
        if parts:
            facts = load_board_record(store, host)["facts"]
            keys.update(record_keys(store, host, facts, variable + SOURCES_SUFFIX, parts.values()))
    return keys


def list_released_keys(snapshot: StateSnapshot) -> KeysByStack:
    """Return the update of a board's record in the store after everything in `snapshot` has been removed."""
    variables = [VARIABLES[phase] for phase, kind in _RESOURCES.items() if kind.name in snapshot["recorded"]]
    return {variable + suffix: [] for variable in variables for suffix in ("", SOURCES_SUFFIX)}
