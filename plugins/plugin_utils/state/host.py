"""What a run knows about one host. Only that host's tasks write it."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import NotRequired, Self, TypedDict

from ...module_utils.core.types import ErrorReport
from ...module_utils.operations.snapshot import StateSnapshot
from ...module_utils.system.facts.gather import BoardFacts
from .run import RunValue


class Phase(StrEnum):
    """A part of a playbook that records a result. The table of boards shows the value."""

    PREFLIGHT = "preflight"
    PROXY = "proxy"
    PACKAGES = "packages"
    LOGIN = "login settings"
    STUDENTS = "student access"
    DESKTOP = "desktop"
    JETSON_PERFORMANCE = "power mode"
    GOVERNORS = "governors"
    SWAP = "swap"
    STACKS = "stacks"
    FILES = "files"
    MODELS = "models"
    AUDIT = "audit"
    HEALTH = "health"
    BENCHMARK = "benchmark"
    BUILD_STATUS = "build status"
    BUNDLE = "bundle"
    CONTACT = "first contact"
    ENROLLMENT = "enrollment"
    HOMES = "homes"
    REMOVAL = "removal"
    SELF_CHECK = "self-check"


class PhaseResult(Enum):
    PASSED = auto()
    FAILED = auto()
    NOT_APPLICABLE = auto()
    # Excluded by --tags or --skip-tags, or left to a later run at the admin's request.
    SKIPPED = auto()


class StackSummary(TypedDict):
    """A stack in report.json."""

    version: str
    remark: str
    device: str | None
    proved: str | None
    # Installed, but not in boards_stacks.
    extra: bool
    # By the file name of each of its wheels.
    publishers: NotRequired[dict[str, str]]


class Health(TypedDict, total=False):
    temperature_c: float | None
    disk_free_mb: int
    reboot_pending: bool


@dataclass
class HostRunState:
    host: str
    # The host is fine only if each of these has a result, and none has failed or been skipped.
    expected_phases: tuple[Phase, ...] = ()
    results: dict[Phase, PhaseResult] = field(default_factory=dict)
    # An error with a `stack` fails only that stack. Any other stops the host.
    errors: list[ErrorReport] = field(default_factory=list)
    is_stopped: bool = False

    python: str | None = None
    python_version: tuple[int, ...] | None = None
    # Assumed until a response shows otherwise, since most runs meet boards that are provisioned already.
    is_code_cached: bool = True
    snapshot: StateSnapshot | None = None
    # These outlive the snapshot that they came from.
    facts: BoardFacts | None = None
    boot_id: str | None = None

    notes: list[str] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)
    drift: list[str] = field(default_factory=list)
    stacks: dict[str, StackSummary] = field(default_factory=dict)
    # The version of each package in the shared venv, and how the run changes them, or in check mode would.
    packages: dict[str, str] = field(default_factory=dict)
    package_changes: list[str] = field(default_factory=list)
    health: Health = field(default_factory=Health)
    reboot_pending: bool = False

    # Keys of the builds that the host waits for, that it has on its disk, and that it helps.
    requested_builds: list[str] = field(default_factory=list)
    resident_builds: list[str] = field(default_factory=list)
    helped_builds: list[str] = field(default_factory=list)
    # boards_builder: hosts that must stay in the run while this one has work.
    named_builders: list[str] = field(default_factory=list)
    # The store entries that a bundle needs for the host.
    bundle_keys: set[str] | None = None

    @classmethod
    def load(cls, host: str) -> Self:
        return RunValue[Self]("host", host).load() or cls(host)

    def save(self) -> None:
        RunValue[HostRunState]("host", self.host).save(self)

    def delete(self) -> None:
        """A host without a state is left out of later plays, and counts as failed."""
        RunValue[HostRunState]("host", self.host).delete()

    @contextlib.contextmanager
    def record_phase(self, phase: Phase) -> Iterator[None]:
        """Record PASSED if the block ends normally and records no other result, and FAILED if it raises."""
        self.results.pop(phase, None)
        try:
            yield
        except BaseException:
            self.results[phase] = PhaseResult.FAILED
            raise
        self.results.setdefault(phase, PhaseResult.PASSED)

    def list_phases(self, *results: PhaseResult | None) -> list[Phase]:
        """Return the expected phases that have one of `results`. None selects those with no result."""
        return [phase for phase in self.expected_phases if self.results.get(phase) in results]

    @property
    def stack_errors(self) -> list[ErrorReport]:
        return [error for error in self.errors if "stack" in error]

    def add_errors(self, *errors: ErrorReport) -> None:
        _extend_unique(self.errors, errors)

    def add_notes(self, *notes: str) -> None:
        _extend_unique(self.notes, notes)

    def add_changes(self, *changes: str) -> None:
        _extend_unique(self.changes, changes)


def _extend_unique[T](items: list[T], additions: Iterable[T]) -> None:
    items += [item for item in additions if item not in items]
