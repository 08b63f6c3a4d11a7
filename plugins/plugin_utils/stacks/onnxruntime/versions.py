"""Which onnxruntime can be built for which board, and each version's maximum opset."""

from collections.abc import Mapping
from dataclasses import dataclass

from packaging.version import Version

from ....module_utils.core.errors import ProvisioningError
from ....module_utils.system.facts.gather import BoardFacts
from ...verification.target import parse_version

# In these tables a key is the minor version of 1.x from which its value applies.
OPSETS = {
    0: 11, 3: 12, 6: 13, 8: 14, 9: 15, 11: 16, 12: 17, 14: 18, 15: 19, 17: 20, 18: 21,
    21: 22, 23: 23, 24: 25, 25: 26, 32: 28,
}  # fmt: skip
MAX_KNOWN_MINOR = 32
MIN_VERSIONS = {
    "python": {0: "3.6", 12: "3.7", 15: "3.8", 20: "3.10", 25: "3.11"},
    "gcc": {0: "5", 9: "7", 16: "8", 19: "9", 22: "11"},
    "cuda": {0: "10.0", 5: "10.2", 12: "11.4", 22: "12.0"},
    "tensorrt": {0: "6", 2: "7.0", 5: "7.1", 9: "8.0", 11: "8.2", 12: "8.4", 14: "8.5", 20: "8.6", 22: "10"},
}
MAX_VERSIONS = {
    "python": {0: "3.7", 2: "3.8", 7: "3.9", 12: "3.10", 15: "3.11", 17: "3.12", 20: "3.13", 24: None},
    "cuda": {0: "10", 5: "11", 15: "12", 23: None},
    "cudnn": {0: "7", 4: "8", 18: None},
    "tensorrt": {0: "6", 2: "7", 9: "8", 18: "10", 24: None},
}
# Its ARM kernels use bfloat16.
MIN_ARM_GCC = {0: "5", 17: "10"}
TITLES = {"python": "Python", "gcc": "gcc", "cuda": "CUDA", "cudnn": "cuDNN", "tensorrt": "TensorRT"}
# Descending, each with the minimum toolchain for which it is the default.
PINS = {
    "1.24.2": {"cuda": "13.0", "python": "3.11"},  # JetPack 7
    "1.23.2": {"cuda": "12.6", "tensorrt": "10.3"},  # JetPack 6.1 and 6.2
    "1.19.2": {"cuda": "12.4", "tensorrt": "10"},
    "1.17.0": {"cuda": "12.2", "tensorrt": "8.6"},  # JetPack 6.0
    "1.16.3": {},  # JetPack 5.1
    "1.12.1": {},  # JetPack 5.0
    "1.11.0": {},  # JetPack 4.6.1 and later
    "1.10.0": {},  # JetPack 4.6
    "1.6.0": {},  # JetPack 4.4 and 4.5
    "1.0.0": {},  # JetPack 4.3
}
STOCK_GCC = {
    "ubuntu": {"16.04": "5", "18.04": "7", "20.04": "9", "22.04": "11", "24.04": "13"},
    "debian": {"9": "6", "10": "8", "11": "10", "12": "12", "13": "14"},
}


def format_max_opset(version: str) -> str:
    """Return the annotation of `version` for the table of boards, or "" if its opset is unknown."""
    release = Version(version).release[:2]
    if not (1, 0) <= release <= (1, MAX_KNOWN_MINOR):
        return ""
    return f"opset {_get_for_minor(OPSETS, release[1])}"


def select_version(requested: str | None, device: str, facts: BoardFacts) -> str:
    """Return `requested` if the board can build it, or the board's pin if it is None."""
    # The pin must not depend on whether the board's compiler is installed yet.
    stock_gcc = STOCK_GCC.get(facts["os"] or "", {}).get(facts["os_version"] or "")
    min_gcc = min(filter(None, (stock_gcc, facts["gcc"])), key=parse_version, default=None)
    pin = _Toolchain.from_facts(device, facts, min_gcc).select_pin()
    toolchain = _Toolchain.from_facts(device, facts, facts["gcc"] or stock_gcc)
    if requested:
        if not (conflicts := toolchain.list_conflicts(requested)):
            return requested
        cause = f"onnxruntime {requested} cannot be built for this board: {'; '.join(conflicts)}."
    elif pin:
        return pin
    else:
        cause = f"No pinned onnxruntime can be built with this board's {toolchain}."
    if pin:
        raise ProvisioningError(cause, f'Set ort_build_version to "{pin}", or leave it empty.')
    remedy = "Use the Python and gcc that came with the board, or name a wheel in ort_build_wheel."
    raise ProvisioningError(cause, remedy)


@dataclass(frozen=True)
class _Toolchain:
    """The versions that a build for one device depends on."""

    versions: dict[str, str]
    is_arm: bool

    @classmethod
    def from_facts(cls, device: str, facts: BoardFacts, gcc: str | None) -> _Toolchain:
        used = {"cpu": (), "cuda": ("cuda", "cudnn"), "tensorrt": ("cuda", "cudnn", "tensorrt")}[device]
        versions = {"python": facts["python"], "gcc": gcc, **{tool: facts.get(tool) for tool in used}}
        installed = {tool: str(version) for tool, version in versions.items() if version}
        return cls(installed, facts["arch"] == "aarch64")

    def __str__(self) -> str:
        return ", ".join(f"{TITLES[tool]} {version}" for tool, version in self.versions.items())

    def select_pin(self) -> str | None:
        installed = {tool: parse_version(version) for tool, version in self.versions.items()}
        for version, minimums in PINS.items():
            tools = minimums.keys() & installed.keys()
            satisfied = (installed[tool] >= parse_version(minimums[tool]) for tool in tools)
            if all(satisfied) and not self.list_conflicts(version):
                return version
        return None

    def list_conflicts(self, version: str) -> list[str]:
        if Version(version).major != 1:
            return ["only versions 1.x are supported"]
        minor, conflicts = Version(version).minor, []
        for tool, installed in self.versions.items():
            tables = [MIN_VERSIONS.get(tool), MIN_ARM_GCC if tool == "gcc" and self.is_arm else None]
            minimums = [_get_for_minor(table, minor) for table in tables if table]
            minimum = max(minimums, key=parse_version, default=None)
            maximum = _get_for_minor(MAX_VERSIONS[tool], minor) if tool in MAX_VERSIONS else None
            if minimum and parse_version(installed) < parse_version(minimum):
                conflicts.append(f"it needs {TITLES[tool]} {minimum} or later, not {installed}")
            if maximum and parse_version(installed)[: len(parse_version(maximum))] > parse_version(maximum):
                conflicts.append(f"it needs {TITLES[tool]} {maximum} or earlier, not {installed}")
        return conflicts


def _get_for_minor[T](table: Mapping[int, T], minor: int) -> T:
    return table[max(key for key in table if key <= minor)]
