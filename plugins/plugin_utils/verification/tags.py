"""Compares a wheel's tags with its other metadata, and with the board."""

import re
from collections.abc import Collection
from posixpath import basename

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import Tag

from .elf import Binary
from .result import VerificationResult, format_names
from .target import LEGACY_MANYLINUX, Target, get_python_abi, list_python_tags, parse_version

type Tags = Collection[Tag]

_PYTHONS = [f"3.{minor}" for minor in range(2, 40)]
_TRIPLETS = {"aarch64": "aarch64-linux-gnu", "armv7l": "arm-linux-gnueabihf", "x86_64": "x86_64-linux-gnu"}
_LEGACY_GLIBC = {name: minor for minor, name in LEGACY_MANYLINUX.items()}


def list_architectures(tags: Tags) -> set[str]:
    """Return the CPU architectures of the Linux platforms in `tags`."""
    return {platform[0] for tag in tags if (platform := _parse_platform(tag))}


def check_name_tags(tags: Tags, target: Target, result: VerificationResult) -> None:
    abi_tags = format_names(f"{tag.interpreter}-{tag.abi}" for tag in tags)
    if target.python and not _filter_pythons(tags, [target.python]):
        interpreter, abi = "cp" + target.python.replace(".", ""), get_python_abi(target.python)
        if any(tag.interpreter == interpreter for tag in tags):
            cause = f"The file name says {abi_tags}, but the ABI tag of Python {target.python} is {abi}."
        else:
            cause = f"The file name says {abi_tags}, but the board has Python {target.python}."
        result.add_error("tags", f"{cause} Use a wheel tagged {interpreter}-{abi}, under its original name.")
    if any(tag.platform == "any" for tag in tags) or not (target.arch or target.glibc):
        return
    glibcs = [p[1] for tag in tags if (p := _parse_platform(tag)) and target.arch in (None, p[0])]
    if not glibcs:
        platforms = format_names(tag.platform for tag in tags)
        cause = f"The file name says {platforms}, but the board runs {target.arch or 'a'} Linux with glibc."
        result.add_error("tags", f"{cause} Use a wheel for that platform.")
    elif target.glibc and min(glibcs) > parse_version(target.glibc)[1]:
        cause = f"The file name requires glibc 2.{min(glibcs)}, but the board has {target.glibc}."
        result.add_error("tags", f"{cause} Use an older release, or build it for the board.")


def check_inner_tags(
    outer: Tags, inner: Tags, binaries: list[Binary], target: Target, result: VerificationResult
) -> None:
    """Detect a renamed wheel. Publishers rename too, so only a harmful mismatch of the tags is fatal."""
    if not inner:
        return
    pythons = _filter_pythons(outer, [target.python] if target.python else _PYTHONS)
    pythons = pythons or _filter_pythons(outer, _PYTHONS)
    pythons_differ = not _filter_pythons(inner, pythons) and _list_abis(inner) != _list_abis(outer)
    platforms_differ = (
        all(tag.platform != "any" for tag in inner)
        and {tag.platform for tag in inner}.isdisjoint(tag.platform for tag in outer)
        and list_architectures(inner).isdisjoint(list_architectures(outer))
    )
    if not (pythons_differ or platforms_differ):
        return
    has_extensions = any(binary.is_extension for binary in binaries)
    is_portable = all(tag.abi == "none" for tag in outer) and not has_extensions
    is_cross_built = any(binary.arch in list_architectures(outer) for binary in binaries)
    result.add_error(
        "tags",
        f"The file name says {format_names(outer)}, but WHEEL inside says {format_names(inner)}. "
        "Renaming a wheel does not change what it was built for: restore its name.",
        fatal=(pythons_differ and not is_portable) or (platforms_differ and not is_cross_built),
    )


def check_requires_python(tags: Tags, target: Target, result: VerificationResult) -> None:
    try:
        required = SpecifierSet(result.requires_python)
    except InvalidSpecifier:
        # pip ignores it too.
        result.add_warning("tags", f"Requires-Python is malformed: {result.requires_python}.")
        return
    pythons = [target.python] if target.python else _filter_pythons(tags, _PYTHONS)
    # The patch version is unknown, so any is accepted.
    if pythons and not any(f"{python}.{patch}" in required for python in pythons for patch in range(30)):
        actual = f"the board has {target.python}" if target.python else f"is tagged {format_names(tags)}"
        result.add_error("tags", f"It requires Python {required}, but {actual}. Use a compatible release.")


def check_suffixes(
    tags: Tags, essential: set[Binary], binaries: list[Binary], target: Target, result: VerificationResult
) -> None:
    pythons = [target.python] if target.python else _filter_pythons(tags, _PYTHONS)
    if not pythons:
        return
    abis = "|".join(get_python_abi(python).removeprefix("cp") for python in pythons)
    cpus = [target.arch] if target.arch else list_architectures(tags)
    triplets = "|".join(_TRIPLETS.get(cpu, ".+") for cpu in cpus) or ".+"
    importable = re.compile(rf"([^.]+|.+\.abi3|.+\.cpython-({abis})-({triplets}))\.so")
    builds = [b for b in binaries if b.is_extension or re.search(r"\.cpython-[^.]+\.so$", b.path)]
    modules = {binary.module for binary in builds if importable.fullmatch(basename(binary.path))}
    if skipped := [binary for binary in builds if binary.module not in modules]:
        interpreter = "the board's Python" if target.python else "the Python that the file name declares"
        result.add_error(
            "tags",
            f"These extension modules have suffixes that {interpreter} does not import: "
            f"{format_names(binary.path for binary in skipped)}. Use a wheel that was built for it.",
            # A portable wheel may contain optional extensions for the platform that it was built on.
            fatal=any(tag.platform != "any" for tag in tags) or not essential.isdisjoint(skipped),
        )


def _list_abis(tags: Tags) -> set[tuple[str, str]]:
    return {(tag.interpreter, tag.abi) for tag in tags}


def _filter_pythons(tags: Tags, candidates: list[str]) -> list[str]:
    """Return the Python versions in `candidates` that accept one of `tags`, ignoring the platform."""
    abis = _list_abis(tags)
    return [python for python in candidates if abis & _list_abis(list_python_tags(python, ["any"]))]


def _parse_platform(tag: Tag) -> tuple[str, int] | None:
    """Return the CPU and glibc's minimum minor version, if `tag` is for Linux with glibc."""
    match = re.fullmatch(r"(linux|manylinux_2_(\d{1,3})|manylinux(?:1|2010|2014))_(.+)", tag.platform)
    return (match[3], int(match[2] or _LEGACY_GLIBC.get(match[1], 0))) if match else None
