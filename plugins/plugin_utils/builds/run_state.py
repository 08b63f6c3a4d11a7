"""The state of each build that a run has submitted."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from ...module_utils.builds.types import LeaseRequest
from ...module_utils.core.errors import ProvisioningError
from ...module_utils.system.build_types import HelperAccess
from ..settings.settings import Settings
from ..state.host import HostRunState
from ..state.run import RunValue, get_run_directory
from .budget import Budget
from .requests import BuildRequest


class BuildStatus(Enum):
    OPEN = auto()
    STORED = auto()
    FAILED = auto()
    # Left to a later run, by check mode or by boards_build_wait.
    POSTPONED = auto()


@dataclass
class HelperLease:
    host: str
    arch: str
    slots: int
    speed: float
    compiles_cuda: bool = False
    # What the builder needs from the helper, and then how the builder reaches it.
    request: LeaseRequest | None = None
    access: HelperAccess | None = None


@dataclass
class Assignment:
    builder: str
    # The host whose tasks start and monitor the build. It differs from `builder` only for the controller.
    coordinator_host: str
    budget: Budget
    leases: list[HelperLease]
    header_packages: list[str]
    cached_artifacts: list[str]
    is_started: bool
    # When the builder stopped responding, by time.monotonic.
    unreachable_since: float | None = None


@dataclass
class BuildRunState:
    request: BuildRequest
    status: BuildStatus = BuildStatus.OPEN
    assignment: Assignment | None = None
    named_builders: list[str] = field(default_factory=list)
    tried_builders: list[str] = field(default_factory=list)
    # Why earlier builders were abandoned.
    builder_errors: list[ProvisioningError] = field(default_factory=list)
    failed_transfer_count: int = 0
    error: ProvisioningError | None = None
    postponement: str = ""


def load_build(key: str) -> BuildRunState | None:
    return RunValue[BuildRunState]("build", key).load()


@contextlib.contextmanager
def edit_build(request: BuildRequest) -> Iterator[BuildRunState]:
    """Several hosts' tasks change one build's state, so each change is made under a lock."""
    value, marker = RunValue[BuildRunState]("build", request.key), _get_marker_directory() / request.key
    with value.lock():
        state = value.load() or BuildRunState(request)
        yield state
        value.save(state)
        if state.status is BuildStatus.OPEN:
            marker.parent.mkdir(exist_ok=True)
            marker.touch()
        else:
            marker.unlink(missing_ok=True)


def submit_build(request: BuildRequest, named_builders: list[str]) -> None:
    """Many boards may submit one request. A build that failed or was postponed in this run stays closed."""
    with edit_build(request) as state:
        state.named_builders = list(dict.fromkeys([*state.named_builders, *named_builders]))
        if state.status is BuildStatus.STORED:
            state.request, state.status, state.assignment = request, BuildStatus.OPEN, None


def close_build(
    request: BuildRequest, error: ProvisioningError | None = None, postponement: str = ""
) -> None:
    """Without `error` or `postponement`, the artifact is in the store."""
    with edit_build(request) as state:
        state.error, state.postponement = error, postponement
        state.status = (
            BuildStatus.FAILED if error else BuildStatus.POSTPONED if postponement else BuildStatus.STORED
        )


def has_build_ended(key: str) -> bool:
    state = load_build(key)
    return state is not None and state.status in (BuildStatus.STORED, BuildStatus.FAILED)


def has_active_builder(state: BuildRunState, settings: Settings) -> bool:
    """Return whether the build has started, and the host that monitors it is still in the play."""
    if not (state.assignment and state.assignment.is_started):
        return False
    host = state.assignment.coordinator_host
    return host in settings.variables["ansible_play_hosts"] and not HostRunState.load(host).is_stopped


def list_open_keys() -> list[str]:
    return sorted(path.name for path in _get_marker_directory().glob("*"))


def list_open_builds() -> list[BuildRunState]:
    return [state for key in list_open_keys() if (state := load_build(key))]


def list_assignments() -> list[tuple[BuildRequest, Assignment]]:
    return [(state.request, state.assignment) for state in list_open_builds() if state.assignment]


def _get_marker_directory() -> Path:
    return get_run_directory() / "open-builds"
