"""The packages that an admin requests, as the lines that a board's record keeps.

A line is a PEP 508 requirement with optional `--hash=SHA256` tokens, or an option and one value. The options are
pip's, `--constraint REQUIREMENT`, and OVERRIDE before a line of python_env_extra_packages.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from ...module_utils.core.errors import ProvisioningError
from ...module_utils.core.records import compute_digest
from ..core.redaction import strip_secrets
from ..verification.target import Target

OVERRIDE = "--override"
# Stands for the name of a source until its metadata is read.
UNNAMED = "unnamed-source"
ARCHIVE_SUFFIXES = (".whl", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2", ".zip")
INDEX_OPTIONS = ("--index-url", "--extra-index-url", "--find-links", "--no-index")
_FILE_SUFFIXES = (*ARCHIVE_SUFFIXES, ".txt", ".in", ".pip", ".lock", ".toml", ".yml")


def is_file_name(text: str) -> bool:
    """Return whether `text` names a file, although it is a valid project name too."""
    return text.lower().endswith(_FILE_SUFFIXES) or text.lower() == "requirements"


def strip_directories(text: str) -> str:
    """Return `text` without the directories of files that have a checksum, which differ between controllers."""
    return re.sub(r"file://\S*/(?=[^/\s]+#sha256=)", "file:///", text)


def compute_origin(url: str) -> str:
    return compute_digest(strip_directories(strip_secrets(url)).rstrip("/"))[:16]


def get_project(requirement: Requirement) -> str:
    return canonicalize_name(requirement.name)


def parse_requirement(line: str) -> Requirement:
    try:
        # Old wheels declare ">=1.0.*", which pip used to accept.
        return Requirement(re.sub(r"([<>]=?\s*[\d.]+?)\.\*", r"\1", line))
    except InvalidRequirement:
        raise ProvisioningError(
            f"{line!r} is not a Python requirement.", "Write it like pillow>=8."
        ) from None


@dataclass(frozen=True)
class Environment:
    """The board's Python, as markers and Requires-Python see it."""

    target: Target
    # None if the patch version is unknown, as for the private Python, which is a recent one.
    python_full: str | None = None

    @property
    def python_version(self) -> str:
        return self.python_full or f"{self.target.python}.99"

    def select_requirements(self, lines: Iterable[str], extras: Iterable[str] = ()) -> list[Requirement]:
        """Return the requirements in `lines` whose markers apply, with one of `extras` if there are any."""
        environments = [self._create_markers(extra) for extra in extras or [""]]
        return [
            requirement
            for requirement in map(parse_requirement, lines)
            if not requirement.marker or any(map(requirement.marker.evaluate, environments))
        ]

    def _create_markers(self, extra: str) -> dict[str, str]:
        return {
            "extra": extra,
            "implementation_name": "cpython",
            "implementation_version": self.python_version,
            "os_name": "posix",
            "platform_machine": str(self.target.arch),
            "platform_python_implementation": "CPython",
            "platform_release": "4.4",
            "platform_system": "Linux",
            "platform_version": "",
            "python_full_version": self.python_version,
            "python_version": str(self.target.python),
            "sys_platform": "linux",
        }


@dataclass
class RequestedPackages:
    """The lines that apply to one board."""

    requirements: list[Requirement] = field(default_factory=list)
    constraints: list[Requirement] = field(default_factory=list)
    # The accepted checksums of a project.
    hashes: dict[str, list[str]] = field(default_factory=dict)
    options: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    @classmethod
    def from_lines(cls, lines: Iterable[str], environment: Environment) -> RequestedPackages:
        packages = cls()
        for line in apply_overrides(lines):
            text, *hashes = line.removeprefix("--constraint ").split(" --hash=")
            if text.startswith("-"):
                option, _, value = text.partition(" ")
                packages.options[option].append(value)
                continue
            for requirement in environment.select_requirements([text]):
                if is_file_name(requirement.name) and not requirement.url:
                    cause = f"{requirement.name} names a file, which is never looked up on an index."
                    raise ProvisioningError(cause, "Set python_env_packages to that file's path.")
                (packages.constraints if line.startswith("-") else packages.requirements).append(requirement)
                if hashes:
                    packages.hashes[get_project(requirement)] = hashes
        return packages

    def get_direct_urls(self) -> dict[str, str]:
        """Return the URLs of the requirements by origin."""
        return {
            compute_origin(item.url): item.url for item in self.requirements + self.constraints if item.url
        }

    def has_option(self, option: str, project: str) -> bool:
        return not {project, ":all:"}.isdisjoint(self.options[option])


def apply_overrides(lines: Iterable[str]) -> list[str]:
    """Return `lines` without the requirements and constraints on a project that an override names."""

    def get_name(line: str) -> str:
        return canonicalize_name(re.split(r"[^\w.-]", line.removeprefix("--constraint "))[0])

    lines = list(lines)
    overrides = [line.removeprefix(f"{OVERRIDE} ") for line in lines if line.startswith(OVERRIDE)]
    names = {get_name(line) for line in overrides if not line.startswith("-")} - {UNNAMED}
    return [
        line for line in lines if not line.startswith(OVERRIDE) and get_name(line) not in names
    ] + overrides
