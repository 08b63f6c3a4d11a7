"""Assumptions about the board's identity, power modes, clocks, fan and sensors."""

import glob
import os
import re
import stat

from ...core.commands import get_output_tail, try_run
from ...core.files import read_text
from ...resources.governors import MAX_GOVERNOR, find_controls
from ...resources.jetson import clocks, fan, power_modes
from ...resources.login import get_gpu_groups
from ...system import dpkg
from ...system.facts import identity
from ..health import read_max_temperature
from .checks import NotApplicableError, Observation, add_assumption, define_check, expect_empty
from .services import get_unit_state

# The devices that CUDA opens, from L4T 32 to Thor.
_GPU_DEVICES = ("nvhost-ctrl-gpu", "nvhost-gpu", "nvgpu/igpu0/ctrl", "nvidia0")
_AUXILIARY_DEVICES = ("nvmap", "nvidiactl", "dri/renderD128")


def _describe_devfreq() -> str:
    devices = sorted(map(os.path.basename, glob.glob("/sys/class/devfreq/*")))
    return f"devfreq: {', '.join(devices) or 'nothing'}"


@define_check("device_tree", "everything that differs between boards")
@add_assumption("The device tree names the family, and on a Jetson a supported module and GPU.")
def check_device_tree() -> Observation:
    compatible = read_text(f"{identity.DEVICE_TREE}/compatible") or ""
    board = identity.parse_identity("", compatible)
    observed = compatible.replace("\0", " ").strip() or "no device tree"
    if board["family"] == "generic" and not os.path.exists(identity.RELEASE_FILE):
        raise NotApplicableError(f"neither a Jetson nor an RK3399: {observed}")
    return board["family"] == "rk3399" or bool(board["module"] and board["gpu_arch"]), observed


@define_check("l4t_release", "the selection of versions and prebuilt wheels", family="jetson")
@add_assumption("The release file and nvidia-l4t-core agree on an L4T release of a recognized JetPack.")
def check_l4t_release() -> Observation:
    core = dpkg.list_packages().get("nvidia-l4t-core")
    file_version = identity.parse_l4t_version(read_text(identity.RELEASE_FILE) or "", "")
    package_version = identity.parse_l4t_version("", core.version if core else "")
    jetpack = identity.get_jetpack_version(file_version or package_version, "")
    is_consistent = file_version == package_version or None in (file_version, package_version)
    observed = f"file: {file_version}; package: {package_version}; JetPack: {jetpack}"
    return bool(jetpack) and is_consistent, observed


@define_check("power_mode_list", "jetson_perf_mode", family="jetson")
@add_assumption("Every mode of nvpmodel.conf is parsed, and its name selects it.")
def check_power_mode_list() -> Observation:
    modes = power_modes.read_modes()
    definitions = re.findall(r"(?m)^[^#\n]*POWER_MODEL", read_text(power_modes.CONFIGURATION) or "")
    fastest = power_modes.select_mode("max", modes)
    is_selectable = all(power_modes.select_mode(mode.name, modes) is mode for mode in modes)
    mode_list = ", ".join(f"{mode.id} {mode.name}" for mode in modes)
    observed = f"{len(modes)} of {len(definitions)}: {mode_list}; max: {fastest.name}"
    return is_selectable and len(modes) == len(definitions), observed


@define_check("current_power_mode", "jetson_perf_mode", family="jetson")
@add_assumption("`nvpmodel -q` names one of those modes.")
def check_current_power_mode() -> Observation:
    output = try_run(["nvpmodel", "-q"]).output
    current = power_modes.parse_mode_id(output)
    is_listed = any(mode.id == current and mode.name in output for mode in power_modes.read_modes())
    return is_listed, get_output_tail(output, 6)


@define_check("power_mode_service", "the power mode and the clocks after a boot", family="jetson")
@add_assumption("nvpmodel.service exists, and did not fail at boot.")
def check_power_mode_service() -> Observation:
    state = get_unit_state("nvpmodel.service")
    return state in ("loaded active", "loaded inactive"), state


@define_check("jetson_clocks", "jetson_perf_clocks", family="jetson")
@add_assumption("jetson_clocks can store and restore, and changes the fan only on request.")
def check_jetson_clocks() -> Observation:
    # Read the script instead of running it: even --show may switch the GPU's rail gating.
    script = read_text(clocks.TOOL)
    if script is None:
        return False, f"{clocks.TOOL} is missing"
    missing = [option for option in ("--store", "--restore", "--fan") if option not in script]
    return expect_empty(missing, "missing", "it has --store, --restore and --fan")


@define_check("clock_ranges", "jetson_perf_clocks", family="jetson")
@add_assumption("/sys shows the frequency range of the CPU and of the GPU.")
def check_clock_ranges() -> Observation:
    ranges = clocks.read_frequency_ranges()
    descriptions = {f"{limits.device} {limits.minimum} to {limits.maximum}" for limits in ranges}
    observed = f"{', '.join(sorted(descriptions))}; {_describe_devfreq()}"
    return {limits.device for limits in ranges} == {"cpu", "gpu"}, observed


@define_check("fan_control", "jetson_perf_fan", family="jetson")
@add_assumption("A fan is driven by the kernel's pwm-fan or by nvfancontrol.")
def check_fan_control() -> Observation:
    detected_fan = fan.find_fan()
    if not detected_fan:
        pwm_count = len(glob.glob("/sys/class/hwmon/*/pwm[0-9]"))
        if not pwm_count:
            raise NotApplicableError("no fan")
        return False, f"{pwm_count} PWM outputs, none at the expected paths"
    if detected_fan.is_kernel_driven:
        switchable = os.path.exists(fan.THERMAL_SWITCH)
        return switchable, "the kernel's" + ("" if switchable else ", without temp_control")
    state = get_unit_state("nvfancontrol.service")
    return state.startswith("loaded"), f"nvfancontrol is {state}"


@define_check("gpu_access", "the GPU for students, smoke tests and benchmarks", family="jetson")
@add_assumption("The GPU's devices exist, and the groups video and render may use them.")
def check_gpu_access() -> Observation:
    present = [name for name in (*_GPU_DEVICES, *_AUXILIARY_DEVICES) if os.path.exists(f"/dev/{name}")]
    if not set(present) & set(_GPU_DEVICES):
        return False, "no GPU device in /dev"
    inaccessible = []
    for name in present:
        status = os.stat(f"/dev/{name}")
        is_gpu_group = status.st_gid in get_gpu_groups().values()
        if not status.st_mode & (stat.S_IWGRP if is_gpu_group else stat.S_IWOTH):
            inaccessible.append(f"{name} ({stat.filemode(status.st_mode)}, group {status.st_gid})")
    return expect_empty(inaccessible, "inaccessible", ", ".join(present))


@define_check("governors", "the rk3399_perf variables", family="rk3399")
@add_assumption("Both CPU clusters and the GPU have a governor, and each supports `performance`.")
def check_governors() -> Observation:
    controls = find_controls()
    devices = [control.device for control in controls]
    supported = all(MAX_GOVERNOR in control.available for control in controls)
    states = [f"{device}: {governor} of {' '.join(available)}" for device, _, governor, available in controls]
    observed = "; ".join([*states, _describe_devfreq()])
    return devices.count("cpu") == 2 and "gpu" in devices and supported, observed


@define_check("temperature", "the temperature in audit")
@add_assumption("A thermal zone shows a plausible temperature.")
def check_temperature() -> Observation:
    celsius = read_max_temperature()
    if celsius is None and identity.read_board_identity()["family"] == "generic":
        raise NotApplicableError("no sensor")
    # A faulty zone reports a constant 100.
    return celsius is not None and -40 < celsius < 100, "no sensor" if celsius is None else f"{celsius:.0f} C"
