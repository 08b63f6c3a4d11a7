"""Which Paddle can be built for which board."""

import re
from collections.abc import Mapping

from packaging.version import Version

from ....module_utils.core.errors import ProvisioningError
from ....module_utils.system.facts.gather import BoardFacts
from ...settings import parsing
from ...verification.target import parse_version

MIN_VERSION = Version("2.0.0a0")
# By minimum JetPack, descending. Upstream published these for it, except for JetPack 6.
JETPACK_PINS = {"7": None, "5.1.2": "3.0.0", "5.0": "2.6.2", "4.4": "2.4.2", "4.3": "2.0.1"}
# By minimum Python, descending.
CPU_PINS = {"3.14": None, "3.13": "3.0.0", "3.8": "2.6.2", "3.6": "2.4.2"}
# By minimum series, descending: the minimum and maximum version that it supports.
SUPPORTED_RANGES: dict[str, Mapping[str, tuple[str, str]]] = {
    "python": {
        "3.1": ("3.9", "3.13"),
        "3.0": ("3.8", "3.13"),
        "2.6": ("3.8", "3.12"),
        "2.5": ("3.7", "3.11"),
        "2.3": ("3.6", "3.10"),
        "2.1": ("3.6", "3.9"),
        "2.0": ("3.6", "3.8"),
    },
    "cuda": {"2.6": ("11.2", "12"), "2.5": ("10.2", "12"), "2.1": ("10.1", "11"), "2.0": ("10.0", "11.0")},
    "tensorrt": {"3.0": ("8", "10"), "2.5": ("7", "8"), "2.2": ("6", "8"), "2.0": ("5", "7")},
}
TITLES = {"python": "Python", "cuda": "CUDA", "tensorrt": "TensorRT"}
DEVICE_TOOLS = {"cpu": ("python",), "cuda": ("python", "cuda"), "tensorrt": ("python", "cuda", "tensorrt")}


def parse_release(value: object) -> str:
    """Normalize `value` as in wheel names, so that v2.0.0-alpha0 is 2.0.0a0 and "2.4" is 2.4.0."""
    version = Version(parsing.parse_version(value))
    if len(version.release) not in (2, 3) or version.dev is not None or version.local:
        raise parsing.InvalidValueError("is not a release of Paddle", 'Write it like "2.4.2".')
    stage = "".join(map(str, version.pre or ()))
    return f"{version.major}.{version.minor}.{version.micro}{stage}"


def format_tag(version: str) -> str:
    stages = {"a": "-alpha", "b": "-beta", "rc": "-rc"}
    return re.sub("a|b|rc", lambda stage: stages[stage[0]], version)


def get_series(version: str) -> tuple[int, ...]:
    return Version(version).release[:2]


def is_v2_preview(version: str) -> bool:
    return Version(version) < Version("2.0.0")


def _get_pin(device: str, facts: BoardFacts) -> str | None:
    """Return the version to build if none is requested."""
    table, key = (CPU_PINS, facts["python"]) if device == "cpu" else (JETPACK_PINS, facts["jetpack"])
    pins = (pin for minimum, pin in table.items() if key and parse_version(key) >= parse_version(minimum))
    return next(pins, None)


def select_version(requested: str | None, device: str, facts: BoardFacts, prebuilt_hint: str) -> str:
    pinned = _get_pin(device, facts)
    version = requested or pinned
    if version is None:
        remedy = "Name a wheel in paddle_build_wheel, or a version to try in paddle_build_version."
        pins = "" if device == "cpu" else " JetPack 4.3 to 6 have pins."
        raise ProvisioningError(
            f"No Paddle version is pinned for {_format_platform(device, facts)}.{pins}",
            f"{remedy} {prebuilt_hint}".strip(),
        )
    conflicts = _list_conflicts(version, device, facts)
    if not conflicts:
        return version
    if pinned and not _list_conflicts(pinned, device, facts):
        remedy = f'Set paddle_build_version to "{pinned}", or leave it empty.'
    else:
        remedy = f"Use the board's system Python, or name a wheel in paddle_build_wheel. {prebuilt_hint}"
    cause = f"Paddle {version} cannot be built for this board: {'; '.join(conflicts)}."
    raise ProvisioningError(cause, remedy.strip())


def _format_platform(device: str, facts: BoardFacts) -> str:
    if device == "cpu":
        return f"Python {facts['python']}"
    return f"JetPack {facts['jetpack']}" if facts["jetpack"] else f"this machine's CUDA {facts['cuda']}"


def _list_conflicts(version: str, device: str, facts: BoardFacts) -> list[str]:
    if Version(version) < MIN_VERSION:
        return ["versions before 2.0 include x86's cpuid.h, and are not supported"]
    if is_v2_preview(version) and (device == "cpu" or not str(facts["jetpack"]).startswith("4.3")):
        return ["the previews of 2.0 are supported only on the GPU of JetPack 4.3"]
    conflicts, release = [], get_series(version)
    for tool in DEVICE_TOOLS[device]:
        ranges = SUPPORTED_RANGES[tool]
        minimum, maximum = next(ranges[series] for series in ranges if release >= parse_version(series))
        installed, limit = parse_version(str(facts.get(tool))), parse_version(maximum)
        if installed < parse_version(minimum) or installed[: len(limit)] > limit:
            conflicts.append(f"it supports {TITLES[tool]} {minimum} to {maximum}, not {facts.get(tool)}")
    return conflicts
