"""onnxruntime: a custom wheel, else a compatible prebuilt one, else a build."""

import re
from dataclasses import replace
from functools import partial

from packaging.version import Version

from ....module_utils.core.disks import MIB
from ....module_utils.system.facts.gather import BoardFacts
from ...python_packages.wheels import WheelSource
from ...settings import parsing
from ...settings.settings import Settings
from .. import options
from ..prebuilt import (
    append_build_plan,
    find_forcing_variable,
    format_build_reason,
    list_catalog_plans,
    list_official_wheels,
    select_custom_wheel,
)
from ..recipe import Installation, InstallPlan, Recipe, get_requested_device, require_fact, select_device
from .build import create_source_build
from .offline_cores import aborts_on_board, is_affected, patch_build, require_online_cores
from .versions import format_max_opset, select_version

# 1.10.0, the last for Python 3.6, requires the numpy that crashes on ARM.
MAX_DEFAULT_VERSIONS = {"3.6": "1.9.0"}
FORCING_VARIABLES = {
    "ort_build_debug_nodes": parsing.parse_boolean,
    "ort_build_defines": options.parse_definitions,
    "ort_build_arguments": options.parse_arguments,
    "ort_build_system_dependencies": parsing.parse_boolean,
}


class Onnxruntime(Recipe):
    name = "onnxruntime"
    provides = ("onnxruntime", "onnxruntime-gpu", "onnxruntime-gpu-tensorrt")

    def create_plan(self, facts: BoardFacts, settings: Settings) -> InstallPlan:
        device = select_device(self.name, facts, settings, "ort_build_device")
        version = settings.get_optional("ort_build_version", _parse_release)
        project = "onnxruntime" if device == "cpu" else "onnxruntime-gpu"
        forced_by = find_forcing_variable(settings, "ort_build", FORCING_VARIABLES)
        wheel = select_custom_wheel(settings, "ort_build", project, version, forced_by)
        if wheel:
            if known_version := version or _read_version(wheel):
                require_online_cores(known_version, facts)
            return InstallPlan(device, version, wheel, packages=_list_packages(version, facts))
        official = list_official_wheels(project, facts) if device == "cpu" and not forced_by else {}
        if (release := version or _get_default_version(official, facts)) in official:
            require_online_cores(release, facts)
            return InstallPlan(device, release, official[release], packages=_list_packages(release, facts))
        requires_tensorrt = get_requested_device(settings, "ort_build_device") == "tensorrt"
        plans = [] if forced_by else list_catalog_plans(project, version, device, requires_tensorrt, facts)
        preferred = [plan for plan in plans if not aborts_on_board(str(plan.version), facts)]
        if plans and not preferred:
            # Another power mode takes a minute, and the build takes hours, so the admin chooses.
            require_online_cores(str(plans[0].version), facts)
        return append_build_plan(preferred, lambda: _plan_build(version, device, forced_by, facts, settings))

    def get_installation(self, plan: InstallPlan, version: str, facts: BoardFacts) -> Installation:
        return Installation(
            smoke_test_argument={"device": plan.device},
            requirements=("numpy",),
            # Earlier releases were compiled against numpy 1, and their metadata does not say so.
            constraints=("numpy<2",) if Version(version) < Version("1.19") else (),
            annotation=format_max_opset(version),
        )

    def estimate_disk_bytes(self, plan: InstallPlan) -> int:
        # A build's libraries are installed twice: in the wheel, and for C.
        return (250 if plan.device == "cpu" else 700) * (2 if plan.build else 1) * MIB


def _parse_release(value: object) -> str:
    """Normalize `value` as in upstream's tags and wheels, so that "1.16" means 1.16.0."""
    version = parsing.parse_version(value)
    if len(Version(version).release) < 2:
        raise parsing.InvalidValueError("is not a release of onnxruntime", 'Write it like "1.16.3".')
    return f"{version}.0" if re.fullmatch(r"[0-9]+\.[0-9]+", version) else version


def _list_packages(version: str | None, facts: BoardFacts) -> tuple[str, ...]:
    # The early releases link against OpenMP.
    uses_openmp = facts["python"] == "3.6" or (version and Version(version) < Version("1.8"))
    return ("libgomp1",) if uses_openmp else ()


def _read_version(wheel: WheelSource) -> str | None:
    match = re.match(r"\w+-([0-9]+\.[0-9]+(\.[0-9]+)?)", wheel.name or "")
    return match[1] if match else None


def _plan_build(
    requested: str | None, device: str, forced_by: str | None, facts: BoardFacts, settings: Settings
) -> InstallPlan:
    version = select_version(requested, device, facts)
    reason = format_build_reason(forced_by, version, device)
    hint = _format_hint(version, device, facts)
    create_build = partial(create_source_build, version, device, facts, settings, reason, hint)
    build = create_build(omit_flash_attention=True)
    build = patch_build(build) if is_affected(version, facts) else build
    plan = InstallPlan(device, version, build=build, packages=_list_packages(version, facts))
    original = create_build(omit_flash_attention=False)
    if original.steps == build.steps or aborts_on_board(version, facts):
        return plan
    # With every core online, a build that the store already has, unpatched or with more kernels, still serves.
    return replace(plan, build=original, preferred=(plan,))


def _format_hint(version: str, device: str, facts: BoardFacts) -> str:
    """Describe the prebuilt wheel whose device is closest to `device`."""
    if device != "cpu" and (plans := list_catalog_plans("onnxruntime-gpu", None, device, False, facts)):
        condition = "" if plans[0].device == device else " with ort_build_device: cuda"
        return f"The catalogue's {plans[0].version} wheel needs no build{condition}."
    official = list_official_wheels("onnxruntime", facts)
    suggested = version if version in official else _get_default_version(official, facts)
    condition = "" if device == "cpu" else " with ort_build_device: cpu"
    return f"The official {suggested} wheel needs no build{condition}." if suggested else ""


def _get_default_version(official: dict[str, WheelSource], facts: BoardFacts) -> str:
    """Return "" if `official` has no wheel that runs on the board."""
    preferred = MAX_DEFAULT_VERSIONS.get(require_fact(facts, "python"), "")
    usable = (version for version in reversed(official) if not aborts_on_board(version, facts))
    return preferred if preferred in official else next(usable, "")
