"""The fan at full speed. L4T 32 drives it in the kernel, and later releases through nvfancontrol."""

import glob
import os
from typing import NamedTuple, Optional

from ...core.files import read_text
from ..units import quote_command, render_boot_unit

UNIT = "edgelab-fan.service"
MAX_PWM = "255"
_KERNEL_FAN = "/sys/devices/pwm-fan"
THERMAL_SWITCH = f"{_KERNEL_FAN}/temp_control"
_HWMON_FANS = "/sys/devices/platform/pwm-fan*/hwmon/hwmon*/pwm1"


class Fan(NamedTuple):
    is_kernel_driven: bool
    is_at_full_speed: bool


def find_fan() -> Optional[Fan]:
    kernel_driven = os.path.exists(f"{_KERNEL_FAN}/target_pwm")
    controls = [f"{_KERNEL_FAN}/target_pwm"] if kernel_driven else glob.glob(_HWMON_FANS)
    if not controls:
        return None
    return Fan(kernel_driven, all((read_text(path) or "").strip() == MAX_PWM for path in controls))


def render_unit(fan: Fan) -> str:
    if fan.is_kernel_driven:
        start = f"echo 0 > {THERMAL_SWITCH}; echo {MAX_PWM} > {_KERNEL_FAN}/target_pwm"
        stop = f"echo 1 > {THERMAL_SWITCH}"
    else:
        # hwmon's number can change between boots, so the shell looks it up.
        start = f'systemctl stop nvfancontrol; for pwm in {_HWMON_FANS}; do echo {MAX_PWM} > "$pwm"; done'
        stop = "systemctl --no-block start nvfancontrol"
    start, stop = (quote_command(["/bin/sh", "-c", script]) for script in (start, stop))
    lines, after = [f"ExecStart={start}", f"ExecStop=-{stop}"], ["nvpmodel.service", "nvfancontrol.service"]
    return render_boot_unit("Jetson fan at full speed, by edgelab.boards", lines, after)
