"""A build's plan.json and state.json. Builds that an older release started have the required keys too."""

from typing import Dict, List, Optional, Tuple

from ..core.types import ErrorReport, FileReference, NotRequired, TypedDict


class InputFile(FileReference):
    path: str


class InputArchive(InputFile):
    into: str


class InputSource(InputArchive):
    unpack: bool


class StoredDownload(FileReference):
    # For an archive, the file below the sources that names it and the text of its URL. None for repositories.
    replaces: Optional[Tuple[str, str]]


class InputDownload(StoredDownload, InputFile):
    pass


class Toolchain(TypedDict):
    root: str


class PackedToolchain(Toolchain, InputFile):
    """On every builder but the controller, which installs its toolchain directly."""


class HelperAccess(TypedDict):
    address: str
    port: int
    host_keys: List[str]


class DistccHelper(HelperAccess):
    host: str
    arch: str
    slots: int
    speed: float
    compiles_cuda: NotRequired[bool]


class DistccPlan(TypedDict):
    helpers: List[DistccHelper]
    client: str
    compiles_too: bool
    compiles_cuda_too: NotRequired[bool]


class PlanStep(TypedDict):
    name: str
    script: str
    edits_sources: bool
    expects: List[Tuple[str, str, str]]
    requires_original_sources: NotRequired[bool]


class BuildInputs(TypedDict):
    runner: InputFile
    sources: List[InputSource]
    wheels: List[InputFile]
    needs: List[InputArchive]
    downloads: NotRequired[List[InputDownload]]


class BuilderSetup(TypedDict):
    folder: str
    toolchain: Optional[Toolchain]
    python: str
    python_version: str
    system_modules: List[str]
    triplet: NotRequired[str]
    # Such as "-8", where nvcc rejects the default gcc.
    compiler_suffix: NotRequired[str]
    distcc: Optional[DistccPlan]


class SubmittedPlan(BuildInputs, BuilderSetup):
    key: str
    stack: str
    title: str
    tree: str
    runs_on_gpu: NotRequired[bool]
    keep_tree: bool
    prefix: str
    mirrors: Dict[str, str]
    steps: List[PlanStep]
    tools: List[str]
    environment: NotRequired[Dict[str, str]]
    jobs: int
    ccache_size: int


class BuildPlan(SubmittedPlan):
    control: str
    # A new id for each start, which state.json repeats.
    request: str


class RunnerState(TypedDict, total=False):
    request: str
    status: str
    boot_id: str
    jobs: int
    slots: int
    power_cuts: int
    last_kills: int
    # Files may be corrupt, since the build was interrupted.
    suspect: bool
    # When unpacking started and ended, or None if it has to be repeated.
    unpacked: Optional[List[float]]
    packed: bool
    step: str
    done: int
    percent: Optional[int]
    seconds_left: Optional[int]
    failure: Optional[ErrorReport]
    notes: List[str]
