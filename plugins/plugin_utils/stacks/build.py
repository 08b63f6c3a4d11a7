"""A source build, as a recipe describes it. docs/adding-a-recipe.md lists a step's environment variables."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from ...module_utils.core import paths
from ...module_utils.core.errors import ProvisioningError
from ..settings import parsing
from ..settings.settings import Settings
from .downloads import DownloadIndex

# The facts that any binary depends on. The OS release implies its gcc, which only a builder must have.
SYSTEM_FIELDS = ("arch", "os", "os_version", "glibc", "glibcxx")
GPU_FIELDS = ("gpu_arch", "cuda")
ARCHIVE_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2", ".zip")


@dataclass(frozen=True)
class Source:
    """A git repository, a download or a file on the controller, and its destination below $SOURCES."""

    destination: str
    git: str | None = None
    # A tag or a commit. Without `commit`, the store pins the tag's commit at the first fetch.
    ref: str | None = None
    commit: str | None = None
    # Paths of the submodules to fetch recursively; "." for all.
    submodules: tuple[str, ...] = ()
    url: str | None = None
    file: Path | None = None
    sha256: str | None = None
    # Extraction strips an archive's single top-level directory. With False, the file is copied as it is.
    unpack: bool = True
    # A requirement such as pycuda==2022.1, whose source archive on the package index has `sha256`.
    sdist: str | None = None


@dataclass(frozen=True)
class Step:
    """A bash script, run in $SOURCES under `set -euo pipefail`, and run again if it is interrupted."""

    name: str
    script: str
    # Not idempotent, like a patch, so an interrupted build restarts from fresh sources.
    edits_sources: bool = False
    # Regular expressions that its output must match, with the cause and remedy to report otherwise.
    output_checks: tuple[tuple[str, str, str], ...] = ()
    # With False, the build's key omits it. That is for a step that only prevents a failure.
    affects_output: bool = True
    # With True, it runs before the URLs of Build.download_index are replaced. Only for the first steps.
    requires_original_sources: bool = False


@dataclass(frozen=True)
class Build:
    version: str
    # The facts that the result depends on. Boards that agree on them share one build.
    class_fields: tuple[str, ...]
    sources: tuple[Source, ...]
    steps: tuple[Step, ...]
    # Why no prebuilt wheel applies.
    reason: str
    # Estimates: the time on one Cortex-A57 core, the tree's size, and a job's typical and peak memory.
    core_minutes: int
    disk_bytes: int
    job_memory_bytes: int
    peak_job_memory_bytes: int
    # Which official wheel would avoid the build.
    prebuilt_hint: str = ""
    # Requirements for the build's venv, which is first on PATH. A pinned cmake is installed this way.
    python_packages: tuple[str, ...] = ()
    # Debian packages for the builder only. The compiler, make, ccache and Python's headers are implied.
    packages: tuple[str, ...] = ()
    # Commands and absolute paths that must exist before the first step.
    tools: tuple[str, ...] = ()
    requires_tensorrt_tree: bool = False
    # Whether helpers would speed it up. If `tools` has nvcc, idle boards of its class compile CUDA too.
    distributable: bool = True
    # nvcc takes nearly all the time, so a helper without CUDA is of no use.
    is_mostly_cuda: bool = False
    # Distinguishes it from the stack's other builds, such as one for each model.
    part: str = ""
    # Builds whose wheels are installed in its venv, and whose installed files are at $NEEDS/`part`.
    dependencies: tuple[Build, ...] = ()
    # conda-forge packages, python=X.Y among them. With these it runs on a build host or the controller, with
    # no Debian packages and no compiler but these, which are on PATH and under $TOOLS.
    host_tools: tuple[str, ...] = ()
    # Its result runs on that host, like a compiler that other builds depend on.
    for_host: bool = False
    # It uses the GPU and no compiler, like the build of a TensorRT engine.
    runs_on_gpu: bool = False
    # The key omits these two, so they must not change what the result does.
    download_index: DownloadIndex | None = None
    environment: Mapping[str, str] = frozendict()

    @property
    def distributes_nvcc(self) -> bool:
        return self.distributable and f"{paths.CUDA}/bin/nvcc" in self.tools


def create_checksum_error(variable: str) -> ProvisioningError:
    return ProvisioningError(
        f"{variable} is a URL, so it needs a checksum.",
        f"Set {variable}_sha256 to what `sha256sum` prints for a copy that you trust.",
    )


def get_custom_source(settings: Settings, role: str, upstream: Source) -> Source:
    """Return the fork or archive in `role`'s `_source`, `_source_ref` and `_source_sha256`, else `upstream`."""
    location = settings.get_optional(f"{role}_source", parsing.parse_location)
    ref = settings.get_optional(f"{role}_source_ref", parsing.parse_git_ref)
    sha256 = settings.get_optional(f"{role}_source_sha256", parsing.parse_sha256)
    if location is None:
        if sha256:
            raise ProvisioningError(f"{role}_source_sha256 is set without {role}_source.", "Set both.")
        return replace(upstream, ref=ref, commit=None) if ref else upstream
    if not (sha256 or location.lower().partition("?")[0].endswith(ARCHIVE_SUFFIXES)):
        checkout = Path(os.path.expanduser(location))
        git = str(checkout.absolute()) if os.path.isdir(checkout) else location
        return Source(upstream.destination, git=git, ref=ref or upstream.ref, submodules=upstream.submodules)
    if ref:
        raise ProvisioningError(
            f"{role}_source_ref is for git, but {role}_source is an archive or has a checksum.",
            "Use a git URL with a ref, or an archive with a checksum.",
        )
    if "://" not in location:
        file = settings.get(f"{role}_source", settings.parse_controller_file)
        return Source(upstream.destination, file=file, sha256=sha256)
    if not sha256:
        raise create_checksum_error(f"{role}_source")
    return Source(upstream.destination, url=settings.get(f"{role}_source", parsing.parse_url), sha256=sha256)
