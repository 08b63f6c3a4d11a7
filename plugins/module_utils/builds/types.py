"""What the controller exchanges with builders and helpers."""

from typing import Dict, List, Optional

from ..core.types import FileReference, NotRequired, TypedDict
from ..system.build_types import RunnerState


class JobStatus(RunnerState):
    """`status` is queued, running, succeeded, failed, reported (a run has shown the failure) or stopped."""

    title: str
    step_count: int
    # The parent of the build's tree, if that exists.
    directory: Optional[str]
    helpers: List[str]


class DiskInfo(TypedDict):
    mount: str
    filesystem: str
    free: int


class BuildCapacity(TypedDict):
    disk: DiskInfo
    runs_programs: bool
    disk_swap: int
    # Who is working on the board, or "".
    in_use: str
    builds: Dict[str, JobStatus]
    # The controller has none of these.
    directory_error: NotRequired[str]
    header_packages: NotRequired[List[str]]
    cached_artifacts: NotRequired[List[str]]


class OutputArchive(TypedDict):
    path: str
    # The end of the runner's stdout and stderr.
    output_tail: str


class DistccClient(TypedDict):
    """A builder's SSH key and address, its compiler's version, and the path of its distcc."""

    public_key: str
    address: Optional[str]
    version: str
    client: str


class LeaseRequest(DistccClient):
    triplet: str
    compiler: FileReference
    sha256: str
    # Of one of the builder's cores.
    speed: float


class LeaseRecord(TypedDict):
    """The value for each build key in a helper's build_loans.json. `until` is a Unix time."""

    root: str
    public_key: str
    until: int
    compiles_cuda: NotRequired[bool]
    # On a board, which refuses jobs while anyone else is using it.
    admin_uid: NotRequired[int]
