"""The phases of `site`. Each role's task runs one; preflight and `audit` run them all in one task."""

import contextlib
import copy
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from ...module_utils.core.errors import ProvisioningError
from ...module_utils.core.types import JsonObject
from ...module_utils.resources.base import AnyResource, ResourceResult
from ...module_utils.resources.desktop import Desktop
from ...module_utils.resources.governors import Governors
from ...module_utils.resources.jetson.performance import JetsonPerformance
from ...module_utils.resources.login import LoginSettings
from ...module_utils.resources.packages import AptPackages
from ...module_utils.resources.proxy import Proxy
from ...module_utils.resources.students.access import StudentAccess
from ...module_utils.resources.swap import SwapFile
from ..board.board import Board, WorkPendingError
from ..board.packages import ensure_packages
from ..builds.rounds import IS_LOCKSTEP, requires_round
from ..builds.run_state import list_open_keys
from ..core.errors import deserialize_errors
from ..deployment.build_submission import submit_builds
from ..deployment.implied_stacks import list_run_stacks, postpone_packages
from ..deployment.install import get_installed_stacks, install_stacks, store_stacks
from ..deployment.package_builds import BuildsSubmittedError
from ..deployment.prerequisites import install_prerequisites
from ..deployment.recovery import recover_builds
from ..settings.desired_state import get_desired_state
from ..stacks.selection import get_requested_stacks
from ..state.host import Phase, PhaseResult
from ..store.store import retry_on_corruption
from .actions import fail_task, merge_results, skip_task
from .build_steps import build_alone
from .delivery.steps import run_delivery_phases


class Configuration(NamedTuple):
    kind: type[AnyResource]
    # As in playbooks/provision.yml.
    tag: str


CONFIGURATIONS = frozendict({
    Phase.PROXY: Configuration(Proxy, "base"),
    Phase.PACKAGES: Configuration(AptPackages, "base"),
    Phase.LOGIN: Configuration(LoginSettings, "base"),
    Phase.DESKTOP: Configuration(Desktop, "base"),
    Phase.STUDENTS: Configuration(StudentAccess, "base"),
    Phase.JETSON_PERFORMANCE: Configuration(JetsonPerformance, "performance"),
    Phase.GOVERNORS: Configuration(Governors, "performance"),
    Phase.SWAP: Configuration(SwapFile, "swap"),
})  # fmt: skip
SITE_PHASES = (*CONFIGURATIONS, Phase.STACKS)
# The plays of playbooks/provision.yml that follow preflight.
PLAY_PHASES = frozendict(
    configuration=tuple(CONFIGURATIONS), stacks=(Phase.STACKS,), deliveries=(Phase.FILES, Phase.MODELS)
)
BUILD_PHASES = (Phase.PROXY, Phase.PACKAGES, Phase.LOGIN, Phase.STACKS)


def expect_phases(board: Board, phases: Collection[Phase], inherited_tags: Collection[str]) -> None:
    """Add the `phases` that apply to the host, and record those that the run's tags exclude."""
    selected, skipped = (board.settings.variables[key] for key in ("ansible_run_tags", "ansible_skip_tags"))
    for phase in phases:
        if phase in CONFIGURATIONS and board.is_build_host_only:
            continue
        board.state.expected_phases += (phase,)
        phase_tag = CONFIGURATIONS[phase].tag if phase in CONFIGURATIONS else phase.value
        tags = {phase_tag, "all", "tagged", *inherited_tags}
        if "always" not in tags and (tags.isdisjoint(selected) or not tags.isdisjoint(skipped)):
            board.state.results[phase] = PhaseResult.SKIPPED


def configure_resource(board: Board, phase: Phase, arguments: Mapping[str, object]) -> list[ResourceResult]:
    kind, facts = CONFIGURATIONS[phase].kind, board.state.facts
    with board.state.record_phase(phase):
        desired_state: Any = get_desired_state(kind.name, board.settings, arguments)
        if board.shipped and facts and kind.family not in (None, facts["family"]):
            board.state.results[phase] = PhaseResult.NOT_APPLICABLE
            return []
        if kind is AptPackages:
            return [ensure_packages(board, desired_state)]
        return [board.converge(kind, desired_state)]


def run_pending_phases(
    board: Board, should_submit_builds: bool, phases: Collection[Phase] = tuple(Phase)
) -> list[ResourceResult]:
    pending, results = [phase for phase in board.state.list_phases(None) if phase in phases], []
    for phase in CONFIGURATIONS:
        if phase in pending:
            results += configure_resource(board, phase, {})
    if Phase.STACKS in pending:
        names = _list_requested_stacks(board)
        results += install_prerequisites(board, names)
        if should_submit_builds:
            submit_builds(board, names)
        results += _complete_stacks(board, names, store_only=False)
    return results + run_delivery_phases(board, pending)


def complete_from_snapshot(board: Board) -> None:
    """Complete the phases of each play in turn, up to the first play that has to contact the board."""
    for phases in PLAY_PHASES.values():
        if set(phases).isdisjoint(board.state.list_phases(None)):
            continue
        # Nothing changes a snapshot, which is most of the state.
        original = copy.deepcopy(board.state, {id(board.state.snapshot): board.state.snapshot})
        with contextlib.suppress(WorkPendingError, ProvisioningError), board.forbid_work():
            run_pending_phases(board, should_submit_builds=True, phases=phases)
            if not board.state.errors:
                continue
        vars(board.state).update(vars(original))
        return


def prepare_stacks(board: Board, names: object = None) -> JsonObject:
    IS_LOCKSTEP.save(board.is_lockstep)
    if board.shipped and Phase.STACKS in board.state.results:
        return skip_task("This host's stacks are converged.")
    requested = _list_requested_stacks(board, names)
    # A playbook may run several stack roles.
    board.state.results.pop(Phase.STACKS, None)
    board.state.errors = [error for error in board.state.errors if "stack" not in error]
    if not board.shipped:
        recover_builds(board, requested)
        board.ensure_module_python()
    results = install_prerequisites(board, requested)
    submit_builds(board, requested)
    if not board.is_lockstep:
        build_alone(board)
    return merge_results(results)


def finish_stacks(board: Board, names: object = None, store_only: bool = False) -> JsonObject:
    """Install the host's stacks, as soon as it waits for no build."""
    if board.is_lockstep and set(board.state.requested_builds) & set(list_open_keys()):
        return skip_task("This board waits for a build.")
    result = skip_task("This host has nothing to install.")
    if Phase.STACKS not in board.state.results:
        requested = _list_requested_stacks(board, names)
        result = merge_results(_complete_stacks(board, requested, store_only))
    # A shipped playbook reports them in its table. Elsewhere, a failed board could no longer build for others.
    if board.state.stack_errors and not board.shipped and not requires_round():
        failure = fail_task(board.host, deserialize_errors(board.state.stack_errors))
        return {"changed": result.get("changed", False), **failure}
    return result


def _list_requested_stacks(board: Board, names: object = None) -> list[str]:
    return list_run_stacks(
        board, get_requested_stacks(board.settings, names, get_installed_stacks(board.snapshot))
    )


def _complete_stacks(board: Board, names: list[str], store_only: bool) -> list[ResourceResult]:
    results: list[ResourceResult] = []
    try:
        with board.state.record_phase(Phase.STACKS):
            if not names and board.is_build_host_only:
                board.state.results[Phase.STACKS] = PhaseResult.NOT_APPLICABLE
                return []
            with postpone_packages(board, names):
                results = retry_on_corruption(
                    lambda: (store_stacks if store_only else install_stacks)(board, names)
                )
            if board.state.stack_errors:
                board.state.results[Phase.STACKS] = PhaseResult.FAILED
    except BuildsSubmittedError:
        # Which packages need a build is known only once the stacks' files exist. The next round installs them.
        del board.state.results[Phase.STACKS]
        if not board.is_lockstep:
            build_alone(board)
            return _complete_stacks(board, names, store_only)
    return results
