"""Reads the catalogue of prebuilt GPU wheels, and selects the entries that suit a board."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from ...module_utils.system.facts.gather import BoardFacts
from ..python_packages.wheels import WheelSource
from ..verification.target import Target, list_accepted_tags

CATALOG_PATH = Path(__file__).with_name("prebuilt_wheels.toml")


@dataclass(frozen=True)
class CatalogWheel:
    """An entry of prebuilt_wheels.toml, whose header describes the fields."""

    name: str
    publisher: str
    urls: list[str] = field(default_factory=list)
    sha256: str | None = None
    requires: dict[str, str] = field(default_factory=dict)
    tensorrt: str | None = None
    gpus: list[str] = field(default_factory=list)
    built_for: str | None = None
    numpy: str = ""
    packages: list[str] = field(default_factory=list)
    libraries: dict[str, str] = field(default_factory=dict)

    @property
    def project(self) -> str:
        return parse_wheel_filename(self.name)[0]

    @property
    def version(self) -> str:
        """The release, without the suffix of a vendor's build."""
        return parse_wheel_filename(self.name)[1].base_version

    @property
    def source(self) -> WheelSource:
        if not self.urls:
            return WheelSource(
                requirement=f"{self.project}=={self.version}", name=self.name, sha256=self.sha256
            )
        url, *alternate_urls = self.urls
        return WheelSource(
            url=url,
            alternate_urls=tuple(alternate_urls),
            name=self.name,
            sha256=self.sha256,
            pins_checksum=not self.sha256,
        )

    def is_compatible(self, facts: BoardFacts) -> bool:
        if facts["family"] != "jetson" or facts["gpu_arch"] not in self.gpus:
            return False
        # An L4T release that is newer than our table has no JetPack number. Its CUDA and cuDNN still decide.
        requires = {
            fact: spec for fact, spec in self.requires.items() if fact != "jetpack" or facts.get(fact)
        }
        return all(_is_satisfied(facts.get(fact), spec) for fact, spec in requires.items()) and not (
            parse_wheel_filename(self.name)[3].isdisjoint(list_accepted_tags(Target.from_facts(facts)))
        )

    def supports_tensorrt(self, facts: BoardFacts) -> bool:
        return self.tensorrt is not None and _is_satisfied(facts["tensorrt"], self.tensorrt)


def _is_satisfied(version: object, specifier: str) -> bool:
    return version is not None and str(version) in SpecifierSet(specifier)


def parse_catalog(document: dict[str, Any]) -> list[CatalogWheel]:
    wheels = [CatalogWheel(**entry) for entry in document["wheels"]]
    for wheel in wheels:
        is_trusted = wheel.project in document["publishers"][wheel.publisher]["trusted_for"]
        is_https = wheel.urls and all(url.startswith("https://") for url in wheel.urls)
        if not wheel.sha256 and not (is_trusted and is_https):
            raise ValueError(f"{wheel.name} from {wheel.publisher} needs a sha256 in {CATALOG_PATH.name}.")
    return wheels


def list_catalog_wheels(project: str, version: str | None, facts: BoardFacts) -> list[CatalogWheel]:
    """Return the entries of `project` that suit `facts`, best first. A `version` selects one release."""
    return [
        wheel
        for wheel in _BY_PROJECT.get(project, ())
        if (not version or Version(wheel.version) == Version(Version(version).base_version))
        and wheel.is_compatible(facts)
    ]


def get_maker(project: str) -> str:
    return next(name for name, rules in _DOCUMENT["publishers"].items() if project in rules["trusted_for"])


def find_companion_wheel(name: str | None) -> CatalogWheel | None:
    """Return the entry that was compiled against the wheel `name`."""
    return next((wheel for wheel in CATALOG if name and wheel.built_for == name), None)


# Read at import, which happens once: each board's task is a fresh fork.
_DOCUMENT = tomllib.loads(CATALOG_PATH.read_text())
CATALOG = parse_catalog(_DOCUMENT)
_BY_PROJECT = {
    project: [wheel for wheel in CATALOG if wheel.project == project]
    for project in {wheel.project for wheel in CATALOG}
}
