"""The board that a binary has to run on."""

import difflib
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from packaging.tags import Tag, compatible_tags, cpython_tags

from ...module_utils.core.errors import ProvisioningError

ARCHITECTURES = {
    **dict.fromkeys(("aarch64", "arm64"), "aarch64"),
    **dict.fromkeys(("armv7l", "armv7", "armv8l", "armhf"), "armv7l"),
    **dict.fromkeys(("x86_64", "x86-64", "amd64"), "x86_64"),
}
LEGACY_MANYLINUX = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}

# For each key: a pattern whose joined groups are the normalized value, and an example value.
_RELEASE = r"(\d+(?:\.\d+){0,2})(?:\.\d+)?"
_FORMATS = {
    "python": (r"(?:python|cp|py|v)? ?(3)\.?(\d\d?)m?(?:\.\d+)?", "3.6"),
    "glibc": (r"(?:glibc[_ ]?|v)?(2\.\d+)(?:\.\d+)?", "2.27"),
    "glibcxx": (r"(?:glibcxx[_ ]?|v)?(3\.4(?:\.\d+)?)", "3.4.25"),
    "cxxabi": (r"(?:cxxabi[_ ]?|v)?(1\.3(?:\.\d+)?)", "1.3.11"),
    "gpu_arch": (r"(?:sm_?|compute_?)?([1-9]\d?)\.?(\d)", "53"),
    "cuda": (r"(?:cuda[- ]?|v)?(\d\d?\.\d\d?)(?:\.\d+)?", "10.2"),
    "cudnn": (r"v?" + _RELEASE, "8.2.1"),
    "tensorrt": (r"v?" + _RELEASE, "8.2.1"),
}
# Compiled at import, since each task is a new process.
_PATTERNS = {key: re.compile(pattern, re.ASCII) for key, (pattern, _) in _FORMATS.items()}
_KEYS = ("arch", *_FORMATS, "libraries")
_OPTIONAL_KEYS = ("gpu_arch", "cuda", "cudnn", "tensorrt")


@dataclass(frozen=True)
class Target:
    """None means unknown, and "" means that the board does not have the component."""

    arch: str | None = None
    python: str | None = None
    glibc: str | None = None
    glibcxx: str | None = None
    cxxabi: str | None = None
    gpu_arch: str | None = None
    cuda: str | None = None
    cudnn: str | None = None
    tensorrt: str | None = None
    libraries: frozenset[str] | None = None

    @classmethod
    def from_options(cls, options: Mapping[str, object], defaults: Target | None = None) -> Target:
        """Parse the `target` option of wheel_verify. Keys that `options` omits come from `defaults`."""
        defaults = defaults or cls()
        values = {_parse_key(key): value for key, value in options.items()}
        overrides = {key: _normalize_value(key, value) for key, value in values.items() if key != "libraries"}
        # The default libraries would contradict an override of one of these keys.
        keys = overrides.keys() & {"arch", "cuda", "cudnn", "tensorrt"}
        is_changed = any(getattr(defaults, key) not in (None, overrides[key]) for key in keys)
        libraries = values.get("libraries", None if is_changed else defaults.libraries)
        return replace(defaults, **overrides, libraries=_parse_sonames(libraries))

    @classmethod
    def from_facts(cls, facts: Mapping[str, object]) -> Target:
        """Read `facts`, in which None means that the board does not have the component."""
        values = {key: facts[key] for key in _KEYS if key in facts}
        return cls.from_options(values | {key: values[key] or "" for key in _OPTIONAL_KEYS if key in values})

    def to_json(self) -> dict[str, str | list[str] | None]:
        """Return the values under the public keys of wheel_verify's `target`. Lock keys contain them too."""
        libraries = None if self.libraries is None else sorted(self.libraries)
        return {key: getattr(self, key) for key in _KEYS} | {"libraries": libraries}

    def list_unknown_keys(self) -> list[str]:
        return [key for key, value in self.to_json().items() if value is None]


def parse_version(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split("."))


def get_python_abi(python: str) -> str:
    return "cp" + python.replace(".", "") + ("m" if parse_version(python) < (3, 8) else "")


def list_python_tags(python: str, platforms: list[str]) -> list[Tag]:
    version = parse_version(python)
    return [
        *cpython_tags(version, [get_python_abi(python)], platforms),
        *compatible_tags(version, "cp" + python.replace(".", ""), platforms),
    ]


def list_accepted_tags(target: Target) -> list[Tag]:
    """List the wheel tags that the Python of `target` accepts, in order of preference."""
    if not (target.arch and target.python and target.glibc):
        raise ProvisioningError(
            "Wheels cannot be selected without the board's architecture, Python and glibc.",
            "Set arch, python and glibc in the target.",
        )
    platforms = list_manylinux_platforms(target.arch, target.glibc)
    return list_python_tags(target.python, [*platforms, f"linux_{target.arch}"])


def list_manylinux_platforms(arch: str, glibc: str) -> list[str]:
    minors = range(5 if arch == "x86_64" else 17, parse_version(glibc)[1] + 1)
    names = [*(f"manylinux_2_{minor}", LEGACY_MANYLINUX.get(minor)) for minor in reversed(minors)]
    return [f"{name}_{arch}" for name in names if name]


def _parse_key(option: object) -> str:
    if (key := str(option).strip().lower()) in _KEYS:
        return key
    similar = difflib.get_close_matches(key, _KEYS, n=1)
    remedy = f"Did you mean {similar[0]!r}?" if similar else f"Its keys are {', '.join(_KEYS)}."
    raise ProvisioningError(f"The target has no key {option!r}.", remedy)


def _normalize_value(key: str, value: object) -> str | None:
    if value is None:
        return None
    if isinstance(value, float):
        raise ProvisioningError(
            f"The target's {key} is the number {value}, and a number loses digits: 3.10 becomes 3.1.",
            f'Put it in quotes, as in {key}: "{_FORMATS[key][1] if key in _FORMATS else "aarch64"}".',
        )
    text = str(value).strip().lower()
    if key in _OPTIONAL_KEYS and text in ("", "none", "no", "false"):
        return ""
    if not text:
        return None
    if key == "arch":
        if text not in ARCHITECTURES:
            raise _create_value_error(key, value, "Use aarch64, armv7l or x86_64.")
        return ARCHITECTURES[text]
    match = _PATTERNS[key].fullmatch(text)
    if not match:
        raise _create_value_error(key, value, f'Write it like "{_FORMATS[key][1]}".')
    return ("" if key == "gpu_arch" else ".").join(match.groups())


def _parse_sonames(value: object) -> frozenset[str] | None:
    if value is None:
        return None
    if isinstance(value, str):
        return frozenset(value.replace(",", " ").split())
    if isinstance(value, list | tuple | set | frozenset):
        return frozenset(str(name).strip() for name in value)
    raise _create_value_error("libraries", value, "List names such as libgomp.so.1.")


def _create_value_error(key: str, value: object, remedy: str) -> ProvisioningError:
    return ProvisioningError(f"The target's {key} cannot be {value!r}.", remedy)
