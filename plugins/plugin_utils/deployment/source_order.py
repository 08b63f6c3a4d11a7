"""Selects a stack's plan: the installed one, else a stored one, else a catalogue wheel, else a build."""

import contextlib
from collections.abc import Callable
from dataclasses import replace

from ...module_utils.core.errors import ProvisioningError
from ..builds.budget import format_build_estimate
from ..builds.request_factory import create_build_requests
from ..python_packages.wheels import UnusableWheelError, get_wheel_key
from ..settings.settings import Settings
from ..stacks.catalog import RECIPES
from ..stacks.recipe import InstallPlan
from ..stacks.recorded_inputs import get_base_stack
from ..stacks.selection import VenvBase, create_install_plan
from ..state.run import RunValue
from .artifacts import ensure_catalog_wheels, list_missing_wheels


def select_plan(name: str, base: VenvBase, settings: Settings, check_mode: bool = False) -> InstallPlan:
    """Return the best plan for the stack `name` that has not failed in this run. It downloads nothing."""
    last = create_install_plan(name, base, settings)
    if not last.preferred and not last.catalog_wheels:
        return last
    plans = [
        replace(plan, inputs=last.inputs, inherited_variables=last.inherited_variables)
        for plan in (*last.preferred, last)
    ]
    if base_stack := get_base_stack(RECIPES[name], base.installed_stacks, settings):
        shared = select_plan(base_stack, base, settings, check_mode)
        plans = [plan for plan in plans if _is_based_on(plan, shared)] or plans
    failures = _get_failures(name, settings).load() or {}

    def rank_plan(plan: InstallPlan) -> tuple[bool, bool, bool]:
        """A failed plan stays ahead of the one that replaced it, so that its reason is reported."""
        return (
            _is_installed(name, plan, base),
            _get_label(plan) in failures,
            _is_stored(name, plan, base, settings),
        )

    plans.sort(key=rank_plan, reverse=True)
    reasons: list[str] = []
    for plan in plans:
        reason = failures.get(_get_label(plan)) or _explain_missing_library(plan, base)
        # Check mode downloads nothing, so it cannot compare a wheel that the store lacks.
        if _is_installed(name, plan, base) and (
            reason or (check_mode and list_missing_wheels(plan, settings))
        ):
            notes = (
                (f"The installed {name} stays, although its wheel is unavailable. {reason}",)
                if reason
                else ()
            )
            return InstallPlan(plan.device, plan.version, kept=base.installed_stacks[name], notes=notes)
        if not reason:
            return _add_reasons(name, plan, reasons, base)
        reasons.append(f"{_get_label(plan)} is not used. {reason}")
    raise ProvisioningError(
        f"No prebuilt wheel of {name} is usable on this board. {' '.join(reasons)}",
        "Run again later, map a dead address to a copy in boards_mirrors, or name your own wheel (docs/stacks.md).",
    )


def acquire_plan(
    name: str, base: VenvBase, settings: Settings, prepare_board: Callable[[InstallPlan], None] | None = None
) -> InstallPlan:
    """Like `select_plan`, but store the plan's catalogue wheels, and move on if that or `prepare_board` fails."""
    while (plan := select_plan(name, base, settings)).catalog_wheels:
        try:
            # The board may not have the wheel's libraries yet.
            ensure_catalog_wheels(plan, replace(base, target=replace(base.target, libraries=None)), settings)
            if prepare_board:
                prepare_board(plan)
            break
        except UnusableWheelError as error:
            failures = _get_failures(name, settings)
            failures.save({**(failures.load() or {}), _get_label(plan): error.cause})
    return plan


def _get_failures(name: str, settings: Settings) -> RunValue[dict[str, str]]:
    return RunValue("unusable wheels", settings.variables.get("inventory_hostname"), name)


def _get_label(plan: InstallPlan) -> str:
    if not plan.catalog_wheels:
        return ""
    wheel = plan.catalog_wheels[0]
    return f"{wheel.project} {wheel.version} from {wheel.publisher}"


def _is_based_on(plan: InstallPlan, shared: InstallPlan) -> bool:
    names = [wheel["name"] for wheel in shared.kept["wheels"]] if shared.kept else []
    names += [wheel.name for wheel in shared.catalog_wheels]
    return all(wheel.name in names for wheel in plan.catalog_wheels)


def _is_installed(name: str, plan: InstallPlan, base: VenvBase) -> bool:
    if not (stack := base.installed_stacks.get(name)):
        return False
    if plan.catalog_wheels:
        keys = {wheel["key"] for wheel in stack["wheels"]}
        return keys.issuperset(get_wheel_key(wheel.source) for wheel in plan.catalog_wheels)
    # Only a build installs an archive, with its C library.
    return bool(plan.build and stack["archives"] and stack["version"] == plan.version)


def _is_stored(name: str, plan: InstallPlan, base: VenvBase, settings: Settings) -> bool:
    if plan.catalog_wheels:
        return not list_missing_wheels(plan, settings)
    # With builds forbidden, this contacts no git server, and raises unless the store has the result.
    stored_only = replace(settings, variables={**settings.variables, "boards_allow_builds": False})
    with contextlib.suppress(ProvisioningError):
        return bool(create_build_requests(name, plan, [], base, stored_only))
    return False


def _explain_missing_library(plan: InstallPlan, base: VenvBase) -> str:
    for wheel in plan.catalog_wheels:
        for soname, package in wheel.libraries.items():
            if not package and base.target.libraries is not None and soname not in base.target.libraries:
                return f"It needs {soname}, which the board lacks and JetPack does not offer."
    return ""


def _add_reasons(name: str, plan: InstallPlan, reasons: list[str], base: VenvBase) -> InstallPlan:
    """Return `plan` with the `reasons` against better plans, for the table and for a build's announcement."""
    if not reasons or not plan.build:
        return replace(plan, notes=tuple(reasons))
    estimate = format_build_estimate(plan.build, base.facts)
    notes = (*reasons, f"A source build of {plan.build.part or name} takes {estimate}.")
    return replace(plan, notes=notes, build=replace(plan.build, reason=" ".join(notes), prebuilt_hint=""))
