"""Gives a board what its stacks need before their files: resources, packages and the TensorRT tree."""

import contextlib
from collections.abc import Iterable
from functools import partial

from ...module_utils.core import paths
from ...module_utils.core.errors import ProvisioningError
from ...module_utils.operations.snapshot import StateSnapshot
from ...module_utils.resources.base import ResourceResult
from ...module_utils.resources.catalog import get_resource_class
from ...module_utils.resources.inheritance import describe_inherited
from ...module_utils.resources.jetson.performance import JetsonPerformance
from ...module_utils.resources.packages import AptPackages
from ...module_utils.resources.tensorrt.tree import TensorrtTree, TreeDesiredState
from ...module_utils.resources.venv.types import StackState
from ..board.board import Board
from ..board.connection import UnreachableError
from ..board.packages import install_packages
from ..python_packages.wheels import UnusableWheelError
from ..settings.settings import Settings
from ..stacks.catalog import RECIPES
from ..stacks.recipe import InstallPlan, ResourceRequest
from ..stacks.selection import VenvBase, create_venv_base
from .artifacts import ensure_catalog_wheels
from .nvidia_libraries import install_nvidia_libraries
from .source_order import acquire_plan, select_plan
from .stack_errors import catch_stack_error, list_failed_stacks, validate_dependencies


def predict_snapshot(snapshot: StateSnapshot, names: Iterable[str], settings: Settings) -> StateSnapshot:
    """Return the snapshot as it will be once the power mode and the resources of the stacks `names` are converged."""
    outputs = snapshot["resources"].get(JetsonPerformance.name, {}).get("outputs", {})
    if expected_mode := outputs.get("expected_mode"):
        mode, core_count = expected_mode
        snapshot = {
            **snapshot,
            "facts": {**snapshot["facts"], "power_mode": mode, "cores_online": core_count},
        }
    for name in names:
        # Planning the stack raises the same error, and reports it.
        with contextlib.suppress(ProvisioningError):
            facts, libraries = RECIPES[name].predict_facts(snapshot["facts"], settings)
            snapshot = {
                **snapshot,
                "facts": {**snapshot["facts"], **facts},
                "libraries": [*snapshot["libraries"], *libraries],
            }
    return snapshot


def _predict_base(board: Board, names: list[str]) -> VenvBase:
    remaining = [name for name in names if name not in list_failed_stacks(board)]
    return create_venv_base(
        predict_snapshot(board.snapshot, remaining, board.settings), names, board.settings
    )


def plan_stacks(board: Board, names: list[str]) -> tuple[VenvBase, dict[str, InstallPlan]]:
    """Return a plan for each stack in `names` that has not failed."""
    base, plans = _predict_base(board, names), {}
    for name in [name for name in names if name not in list_failed_stacks(board)]:
        with catch_stack_error(board, name):
            validate_dependencies(board, name)
            plans[name] = select_plan(name, base, board.settings, board.check_mode)
    return base, plans


def _list_recorded_resources(board: Board, name: str, kept: StackState) -> list[ResourceRequest]:
    """A stack that is kept without a plan is still repaired."""
    recorded, files = board.snapshot["recorded"], tuple(kept.get("supplies", []))
    record_names = [f"{AptPackages.name}.{name}", *reversed(RECIPES[name].record_names)]
    return [
        ResourceRequest(record_name.partition(".")[0], recorded[record_name], files)
        for record_name in record_names
        if recorded.get(record_name)
    ]


def install_prerequisites(board: Board, names: list[str]) -> list[ResourceResult]:
    base, plans = plan_stacks(board, names)
    results = []
    for name, plan in plans.items():
        with catch_stack_error(board, name):
            board.state.add_notes(*describe_inherited(list(plan.inherited_variables)))
            for request in _list_recorded_resources(board, name, plan.kept) if plan.kept else plan.resources:
                # Some files are gigabytes, and the board does not keep them once they are unpacked.
                results.append(
                    board.converge(
                        get_resource_class(request.kind), request.desired_state, request.files, is_eager=False
                    )
                )
    # In check mode, the tree's inputs may still be missing.
    is_pending = board.check_mode and any(result["changed"] for result in results)
    for name, plan in plans.items():
        if name in list_failed_stacks(board):
            continue
        with catch_stack_error(board, name):
            validate_dependencies(board, name)
            if plan.catalog_wheels and not board.check_mode:
                plan = acquire_plan(
                    name, base, board.settings, partial(_prepare_board, board, name, names, results)
                )
            board.state.add_notes(*plan.notes)
            results += install_nvidia_libraries(board, plan)
            if plan.all_packages:
                results.append(install_packages(board, name, plan.all_packages))
            if plan.requires_tensorrt_tree and not is_pending and not results[-1]["outputs"]["missing"]:
                results.append(board.converge(TensorrtTree, TreeDesiredState(root=paths.TENSORRT_TREE)))
    return results


def _prepare_board(
    board: Board, name: str, names: list[str], results: list[ResourceResult], plan: InstallPlan
) -> None:
    """Install the libraries of the catalogue wheels in `plan`, and verify the wheels against the result."""
    try:
        results += install_nvidia_libraries(board, plan)
    except UnreachableError:
        raise
    except ProvisioningError as error:
        raise UnusableWheelError(error.cause) from None
    if plan.all_packages:
        results.append(install_packages(board, name, plan.all_packages))
    ensure_catalog_wheels(plan, _predict_base(board, names), board.settings)
