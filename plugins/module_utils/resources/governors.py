"""The frequency governors of an RK3399's CPU, GPU and memory. The kernel resets them at boot."""

import glob
import os
from functools import partial
from typing import Dict, List, NamedTuple, Optional, cast

from ..core.errors import ProvisioningError
from ..core.files import FileState, read_file_state, read_text
from ..core.types import JsonObject, TypedDict
from .base import RemovalPlan, Resource, Step, plan_files
from .units import UNITS, UnitState, observe_unit, plan_unit, quote_command, render_boot_unit

UNIT = "edgelab-governors.service"
MAX_GOVERNOR = "performance"
# Ubuntu's ondemand service sets another governor some time after boot.
ONDEMAND_SERVICES = ("/lib/systemd/system/ondemand.service", "/etc/init.d/ondemand")
ONDEMAND_OVERRIDE = f"{UNITS}/ondemand.service.d/edgelab.conf"
CONFLICTING_UNITS = ("cpufrequtils.service", "loadcpufreq.service", "armbian-hardware-optimize.service")
# A GPU driver that is a module may load late.
BOOT_SCRIPT = 'for try in 1 2 3 4 5 6; do echo "$1" > "$2" && exit; sleep 5; done; exit 1'
_CPUFREQ_FILES = ("scaling_governor", "scaling_available_governors")
_DEVFREQ_FILES = ("governor", "available_governors")
# For each device: its directory patterns, and the files with the current and the available governors.
DEVICES = {
    "cpu": (["/sys/devices/system/cpu/cpufreq/policy*"], _CPUFREQ_FILES),
    "gpu": (["/sys/class/devfreq/*.gpu"], _DEVFREQ_FILES),
    "memory": (["/sys/class/devfreq/dmc", "/sys/class/devfreq/memory-controller"], _DEVFREQ_FILES),
}


class GovernorsDesiredState(TypedDict):
    """Each value is a governor, "max", "stock" (restore the original) or None (unchanged)."""

    cpu: Optional[str]
    gpu: Optional[str]
    memory: Optional[str]


class GovernorsSavedState(TypedDict, total=False):
    # Both map a control file to a governor: the original one, and the one that the unit sets.
    stock: Dict[str, str]
    at_boot: Dict[str, str]


class Control(NamedTuple):
    device: str
    path: str
    governor: str
    available: List[str]


class GovernorState(NamedTuple):
    controls: List[Control]
    unit: UnitState
    has_ondemand: bool
    override: Optional[FileState]


class Governors(Resource[GovernorsDesiredState, GovernorsSavedState, GovernorState]):
    name = "governors"
    family = "rk3399"

    @property
    def _requested(self) -> Dict[str, Optional[str]]:
        return cast(Dict[str, Optional[str]], self.desired_state)

    @classmethod
    def plan_removal(cls, saved_state: GovernorsSavedState, instance: str) -> RemovalPlan:
        return RemovalPlan(GovernorsDesiredState(cpu="stock", gpu="stock", memory="stock"))

    def observe(self) -> GovernorState:
        has_ondemand = any(os.path.exists(path) for path in ONDEMAND_SERVICES)
        override = read_file_state(ONDEMAND_OVERRIDE)
        return GovernorState(find_controls(), observe_unit(UNIT), has_ondemand, override)

    def _select_boot_governors(self, observed: GovernorState) -> Dict[str, str]:
        """Return the governor that the unit writes to each control file."""
        previous, selected = self.saved_state.get("at_boot", {}), {}
        devices = {control.device for control in observed.controls}
        for device, requested in self._requested.items():
            variable = f"rk3399_perf_{device}_governor"
            if device not in devices and requested not in (None, "max", "stock"):
                cause = f"This kernel has no {device} governor to set."
                raise ProvisioningError(cause, f"Leave {variable} empty here.")
            for control in observed.controls:
                if control.device != device:
                    continue
                governor = MAX_GOVERNOR if requested == "max" else requested or previous.get(control.path)
                if governor is None or governor == "stock" or self._is_max_unavailable(control):
                    continue
                if governor not in control.available:
                    remedy = f"Set {variable} to max, stock or: {', '.join(control.available)}."
                    raise ProvisioningError(f"This board has no {device} governor {governor!r}.", remedy)
                selected[control.path] = governor
        return selected

    def _is_max_unavailable(self, control: Control) -> bool:
        # Mainline kernels are often built with no devfreq governor but simple_ondemand.
        return self._requested[control.device] == "max" and MAX_GOVERNOR not in control.available

    def plan(self, observed: GovernorState) -> List[Step]:
        at_boot, stock = self._select_boot_governors(observed), self.saved_state.get("stock", {})
        steps = []
        for device, path, current, _ in observed.controls:
            governor = (stock if self._requested[device] == "stock" else at_boot).get(path)
            if governor and governor != current:
                steps.append(Step(f"set {path} to {governor}", partial(_write_governor, path, governor)))
        sets_cpu = any(control.device == "cpu" and control.path in at_boot for control in observed.controls)
        text = f"[Unit]\nConditionPathExists=!{UNITS}/{UNIT}\n"
        override = FileState(text) if sets_cpu and observed.has_ondemand else None
        steps += plan_files({ONDEMAND_OVERRIDE: override}, {ONDEMAND_OVERRIDE: observed.override})
        return steps + plan_unit(UNIT, _render_unit(at_boot), observed.unit, self.record.unfinished)

    def record_intent(self, observed: GovernorState) -> None:
        current = {control.path: control.governor for control in observed.controls}
        self.saved_state["stock"] = {**current, **self.saved_state.get("stock", {})}
        self.saved_state["at_boot"] = self._select_boot_governors(observed)

    def describe(self, observed: GovernorState) -> JsonObject:
        governors = {control.device: control.governor for control in observed.controls}
        skipped = {control.device for control in observed.controls if self._is_max_unavailable(control)}
        reason = f"the kernel has no {MAX_GOVERNOR} for it"
        notes = [f"The {name} keeps its governor: {reason}." for name in sorted(skipped)]
        return {"governors": governors, "notes": notes}


def find_controls() -> List[Control]:
    controls = []
    for device, (patterns, (governor_file, available_file)) in DEVICES.items():
        for directory in sorted(path for pattern in patterns for path in glob.glob(pattern)):
            governor = read_text(f"{directory}/{governor_file}")
            if governor is not None:
                available = (read_text(f"{directory}/{available_file}") or "").split()
                controls.append(Control(device, f"{directory}/{governor_file}", governor.strip(), available))
    return controls


def _render_unit(at_boot: Dict[str, str]) -> Optional[str]:
    # The CPU is first, since systemd stops at a command that fails.
    lines = [
        "ExecStart=" + quote_command(["/bin/sh", "-c", BOOT_SCRIPT, "set", governor, path])
        for path, governor in sorted(at_boot.items(), reverse=True)
    ]
    description = "Frequency governors of edgelab.boards"
    return render_boot_unit(description, lines, after=CONFLICTING_UNITS) if lines else None


def _write_governor(path: str, governor: str) -> None:
    with open(path, "w") as control:
        control.write(governor + "\n")
