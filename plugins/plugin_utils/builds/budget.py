"""Computes the jobs, swap and disk space that a build gets on a host."""

import re
from dataclasses import dataclass, field
from typing import ReadOnly, TypedDict

from ...module_utils.builds.types import BuildCapacity
from ...module_utils.core.disks import GIB, MIB, describe_shortage
from ...module_utils.core.errors import ProvisioningError
from ...module_utils.resources.swap import get_swap_rejection_reason
from ...module_utils.system.facts.gather import BoardFacts
from ..settings import parsing
from ..settings.settings import Settings
from ..stacks.build import Build

# For the system, the desktop and sshd.
SYSTEM_MEMORY_BYTES = 768 * MIB
MIN_BUILD_SWAP_BYTES = 8 * GIB
MAX_CCACHE_BYTES = 2 * GIB
NON_POSIX_FILESYSTEMS = ("vfat", "exfat", "fuseblk", "ntfs", "ntfs3")
# A core's approximate compile speed, relative to the Nano's Cortex-A57. Only estimates use these.
CORE_SPEEDS = frozendict(tegra210=1.0, tegra186=1.4, tegra194=2.0, tegra234=3.0, tegra264=5.0, rk3399=0.8)
WORKSTATION_SPEED, OTHER_BOARD_SPEED = 6.0, 2.0


class MachineFacts(TypedDict):
    """The part of BoardFacts that the controller has too."""

    arch: ReadOnly[str]
    kernel: ReadOnly[str]
    soc: ReadOnly[str | None]
    cores: ReadOnly[int]
    memory_mb: ReadOnly[int]


@dataclass(frozen=True)
class BuilderCapabilities:
    host: str
    coordinator_host: str
    machine: MachineFacts
    capacity: BuildCapacity
    # boards_build_dir, boards_build_jobs and boards_build_swap.
    directory: str
    jobs: int | None
    swap: int | None = None
    # None for the controller.
    facts: BoardFacts | None = None
    requested_builds: list[str] = field(default_factory=list)
    is_board: bool = False
    is_build_host: bool = False
    # boards_help_builds.
    offers_help: bool = True
    # Empty unless a build distributes nvcc and the host has a usable toolkit.
    toolkit_digest: str = ""

    @property
    def is_controller(self) -> bool:
        return self.facts is None


@dataclass(frozen=True)
class Budget:
    jobs: int
    # The total of all disk swap, or 0 if the host has enough.
    swap: int
    ccache: int
    # The disk space for the tree and the cache.
    tree: int
    # Empty if the host can run the build.
    rejection_reason: str


def get_build_directory(settings: Settings) -> str:
    def parse_directory(value: object) -> str:
        path = parsing.parse_board_path(parsing.parse_text(value).rstrip("/"))
        if not re.fullmatch(r"[\w./+-]+", path):
            reason = "contains a space or symbol that breaks makefiles"
            raise parsing.InvalidValueError(reason, "Use a simpler path.")
        return path

    return settings.get("boards_build_dir", parse_directory)


def compute_budget(build: Build, host: BuilderCapabilities, has_tree: bool, used_bytes: int = 0) -> Budget:
    """`used_bytes` is the disk space that other builds are about to use on `host`."""
    machine, capacity, disk = host.machine, host.capacity, host.capacity["disk"]
    memory = machine["memory_mb"] * MIB - SYSTEM_MEMORY_BYTES
    jobs = host.jobs or _compute_job_count(build, machine)
    deficit = jobs * build.peak_job_memory_bytes - memory
    swap = max(MIN_BUILD_SWAP_BYTES, -(-deficit // GIB) * GIB) if deficit > 0 else 0
    if host.swap is not None:
        swap = host.swap
    if not host.is_board:
        swap = 0
    ccache = min(MAX_CCACHE_BYTES, max(64 * MIB, build.disk_bytes // 4))
    new_swap = max(0, swap - capacity["disk_swap"] - MIB)
    # An existing tree already uses an unknown part of its space.
    tree = 0 if has_tree else build.disk_bytes + ccache
    if capacity.get("directory_error"):
        reason = capacity["directory_error"]
    elif disk["filesystem"] in NON_POSIX_FILESYSTEMS or not capacity["runs_programs"]:
        reason = f"{disk['mount']} ({disk['filesystem']}) cannot store a build's executables."
    elif new_swap and (swap_error := get_swap_rejection_reason(disk["filesystem"], machine["kernel"])):
        reason = f"It needs swap on {disk['mount']}, and {swap_error}."
    else:
        free_bytes = disk["free"] - used_bytes
        reason = describe_shortage(disk["mount"], free_bytes, tree + new_swap, "the build tree and its swap")
    return Budget(jobs, swap, ccache, tree, reason)


def create_rejection_error(host: str, title: str, build: Build, budget: Budget) -> ProvisioningError:
    options = [
        "Free some space",
        "set boards_build_dir to a directory on a USB disk with ext4 that root has mounted",
        *(["lower boards_build_swap and boards_build_jobs"] if budget.swap else []),
        "add one board of this kind with a larger disk to the run",
        "or import a bundle from a lab that has built it",
    ]
    remedy = f"{'; '.join(options)}. {build.prebuilt_hint}".strip()
    return ProvisioningError(f"{host} cannot build {title}. {budget.rejection_reason}", remedy)


def _compute_job_count(build: Build, machine: MachineFacts) -> int:
    memory = machine["memory_mb"] * MIB - SYSTEM_MEMORY_BYTES
    return max(1, min(machine["cores"], memory // build.job_memory_bytes))


def format_build_estimate(build: Build, machine: MachineFacts) -> str:
    """Return the duration of `build` on `machine` without helpers, such as "about 4.4 h"."""
    speed = _compute_job_count(build, machine) * get_core_speed(machine)
    return f"about {format_duration(build.core_minutes * 60 / speed)}"


def get_core_speed(machine: MachineFacts) -> float:
    default_speed = WORKSTATION_SPEED if machine["arch"] == "x86_64" else OTHER_BOARD_SPEED
    return CORE_SPEEDS.get(machine["soc"] or "", default_speed)


def format_duration(seconds: float) -> str:
    minutes = max(1, round(seconds / 60))
    return f"{minutes} min" if minutes < 90 else f"{minutes / 60:.1f} h"
