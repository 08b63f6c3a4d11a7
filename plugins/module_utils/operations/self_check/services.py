"""Assumptions about systemd."""

import glob
import os
import re

from ...core.commands import get_output_tail, run_command, try_run
from ...core.files import read_text
from ...resources.clock import is_clock_synchronized
from ...resources.units import UNITS
from .checks import NotApplicableError, Observation, add_assumption, define_check

# The version in Ubuntu 16.04.
MIN_SYSTEMD_VERSION = 229


def get_unit_state(name: str) -> str:
    """Return the load state and active state of the unit `name`, such as "loaded active"."""
    output = run_command(["systemctl", "show", "-p", "LoadState,ActiveState", name])
    properties = dict(re.findall(r"(\w+)=(.*)", output))
    return f"{properties['LoadState']} {properties['ActiveState']}"


@define_check("systemd", "everything that is repeated at boot, and builds")
@add_assumption("systemd 229 or later runs the board.")
def check_systemd() -> Observation:
    if not os.path.isdir("/run/systemd/system"):
        return False, "another init system is running"
    version = int(run_command(["systemctl", "--version"]).split()[1])
    return version >= MIN_SYSTEMD_VERSION, f"systemd {version}"


@define_check("boot_ends", "reboots, and everything that is repeated at boot")
@add_assumption("The boot finishes, and reaches multi-user.target.")
def check_boot_completion() -> Observation:
    state = get_output_tail(try_run(["systemctl", "is-system-running"]).output, 1)
    target = get_unit_state("multi-user.target")
    return state in ("running", "degraded") and target == "loaded active", f"{state}; the target is {target}"


@define_check("cgroups", "stopping a build with all its compilers")
@add_assumption("systemd keeps each service's processes in a control group.")
def check_cgroups() -> Observation:
    hierarchies = re.findall(r"^\d+:(name=systemd|):", read_text("/proc/1/cgroup") or "", re.MULTILINE)
    return bool(hierarchies), " and ".join(sorted("v1" if name else "v2" for name in hierarchies)) or "none"


@define_check("timedatectl", "moving a clock that is behind")
@add_assumption("timedatectl reports whether the clock is synchronised.")
def check_timedatectl() -> Observation:
    response = is_clock_synchronized()
    labels = {True: "synchronised", False: "not synchronised", None: "no response"}
    return response is not None, labels[response]


@define_check("our_units", "swap, clocks, fan and governors after a boot")
@add_assumption("This systemd accepts the units that `site` installed, and none of them has failed.")
def check_managed_units() -> Observation:
    names = sorted(map(os.path.basename, glob.glob(f"{UNITS}/edgelab-*[!@].service")))
    if not names:
        raise NotApplicableError("none is installed")
    states = {name: get_unit_state(name) for name in names}
    passed = all(state.startswith("loaded") and not state.endswith("failed") for state in states.values())
    return passed, ", ".join(f"{name}: {state}" for name, state in states.items())
