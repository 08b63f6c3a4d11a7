"""The cross toolchain for a board. Zig includes clang, every glibc's symbols and a static C++ library."""

import re
from dataclasses import dataclass

from ....module_utils.core.errors import ProvisioningError
from ....module_utils.core.types import JsonObject
from ....module_utils.system.facts.gather import BoardFacts
from ...settings import parsing
from ...settings.settings import Settings
from ...verification.target import parse_version

PYTHON = "python=3.11"
HOST_TOOLS = (PYTHON, "zig=0.14.1")
# The range that this Zig links against.
MIN_GLIBC, MAX_GLIBC = "2.17", "2.41"
# By user land: Zig's target, and TVM's. LLVM reads TVM's by position, so it needs all four parts. Without the
# vendor it misses "gnueabihf", and passes floats to libgcc's conversions in the wrong registers.
_TARGETS: dict[str, tuple[str, JsonObject]] = {
    "aarch64": ("aarch64-linux-gnu", {"mtriple": "aarch64-unknown-linux-gnu", "mattr": ["+neon"]}),
    "armv7l": (
        "arm-linux-gnueabihf",
        {"mtriple": "armv7l-unknown-linux-gnueabihf", "mattr": ["+neon"], "mfloat-abi": "hard"},
    ),
    "x86_64": ("x86_64-linux-gnu", {"mtriple": "x86_64-unknown-linux-gnu"}),
}
# The A15 is the ARMv7 core nearest to an A72.
_RK3399_CPUS = {"aarch64": "cortex-a72", "armv7l": "cortex-a15"}


@dataclass(frozen=True)
class Toolchain:
    zig_target: str
    tvm_target: JsonObject

    @classmethod
    def from_facts(cls, facts: BoardFacts, settings: Settings) -> Toolchain:
        if facts["arch"] not in _TARGETS or not facts["glibc"]:
            raise ProvisioningError(
                f"There is no cross toolchain for this board's {facts['arch']} user land.",
                "Use an arm64 or armhf image with glibc.",
            )
        glibc = settings.get("tvm_cross_glibc", _parse_glibc)
        if parse_version(glibc) > parse_version(facts["glibc"]):
            raise ProvisioningError(
                f"The toolchain's glibc {glibc} is newer than the board's {facts['glibc']}, so nothing that it "
                "builds would load.",
                f'Set tvm_cross_glibc to "{facts["glibc"]}" or lower, or unset it.',
            )
        triple, target = _TARGETS[facts["arch"]]
        default_cpu = _RK3399_CPUS.get(facts["arch"]) if facts["soc"] == "rk3399" else None
        cpu = settings.get_optional("tvm_cross_cpu", _parse_cpu) or default_cpu or "generic"
        keys = ["cpu"] if facts["arch"] == "x86_64" else ["arm_cpu", "cpu"]
        return cls(f"{triple}.{glibc}", {"kind": "llvm", "keys": keys, "mcpu": cpu, **target})

    def get_command(self, language: str) -> list[str]:
        """Return the compiler for `language`, cc or c++. Without -mcpu, a native target uses the host's CPU."""
        return ["zig", language, "-target", self.zig_target, "-mcpu=baseline", "-Os"]


def _parse_glibc(value: object) -> str:
    version = parsing.parse_version(value)
    if not re.fullmatch(r"2\.[1-9][0-9]", version) or not MIN_GLIBC <= version <= MAX_GLIBC:
        raise parsing.InvalidValueError("is not a supported glibc", f"Use {MIN_GLIBC} to {MAX_GLIBC}.")
    return version


def _parse_cpu(value: object) -> str:
    cpu = parsing.parse_text(value).lower()
    if cpu in ("native", "host") or not re.fullmatch(r"[a-z][a-z0-9_.-]*", cpu):
        remedy = "Write it as LLVM does, like cortex-a53."
        raise parsing.InvalidValueError("does not name the board's CPU", remedy)
    return cpu
