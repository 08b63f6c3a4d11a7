"""Installs conda-forge packages into a private prefix. rattler verifies the channel's checksums."""

import asyncio
import shutil
import tarfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock
from platformdirs import user_cache_path
lazy import rattler
lazy from rattler.exceptions import GatewayError, InstallerError, SolverError

from ...module_utils.core.errors import ProvisioningError
from ..core.progress import track_activity

# rattler has no minimum rate, so a server that trickles bytes would hold a run indefinitely.
MAX_INSTALL_SECONDS = 3600
PLATFORMS = {"aarch64": "linux-aarch64", "x86_64": "linux-64"}


class CondaTarget(NamedTuple):
    """The machine on which the packages will run, from the path `prefix`."""

    arch: str
    glibc: str
    prefix: str


def install_conda(
    specs: Sequence[str],
    channel: str,
    root: Path,
    target: CondaTarget | None = None,
    timeout_seconds: float = MAX_INSTALL_SECONDS,
) -> dict[str, str]:
    """Install into `root`, for `target` or else the controller. Return the checksums by file name."""
    if target:
        subdir = rattler.Subdir(PLATFORMS[target.arch])
        system_packages = [
            rattler.GenericVirtualPackage(
                rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
            )
            for name, version in (("__glibc", target.glibc), ("__unix", "0"), ("__linux", "4.4"))
        ]
    else:
        subdir = rattler.Subdir.current()
        system_packages = [package.into_generic() for package in rattler.VirtualPackage.detect()]

    async def install_packages(cache: Path) -> dict[str, str]:
        gateway = rattler.Gateway(cache_dir=cache / "index")
        records = await rattler.solve(
            [channel], specs, gateway=gateway, platforms=[subdir, "noarch"], virtual_packages=system_packages
        )
        await rattler.install(
            records,
            root,
            cache_dir=cache / "packages",
            platform=subdir,
            execute_link_scripts=False,
            show_progress=False,
            alternative_target_prefix=target.prefix if target else None,
        )
        return {record.file_name: record.sha256.hex() for record in records if record.sha256}

    # Kept between runs: unpacking an old Python's bzip2 packages takes ten seconds.
    cache = user_cache_path("edgelab-boards") / "conda"
    try:
        with track_activity(lambda: f"fetching {', '.join(specs)} from conda-forge"):
            return asyncio.run(asyncio.wait_for(install_packages(cache), timeout_seconds))
    except (GatewayError, SolverError, InstallerError, TimeoutError) as error:
        raise ProvisioningError(
            f"conda-forge could not supply {', '.join(specs)}: {str(error) or 'the download timed out'}",
            f"Check the controller's network and the free space in {cache}, or set boards_conda_channel to a mirror.",
        ) from None


def ensure_conda_prefix(
    specs: Sequence[str],
    channel: str,
    root: Path,
    target: CondaTarget | None = None,
    timeout_seconds: float = MAX_INSTALL_SECONDS,
) -> None:
    """Like `install_conda`, for a `root` that later runs reuse. It appears only when it is complete."""
    root.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{root}.lock"):
        if not root.exists():
            temporary_root = root.with_name(f"{root.name}.draft")
            shutil.rmtree(temporary_root, ignore_errors=True)
            install_conda(specs, channel, temporary_root, target, timeout_seconds)
            temporary_root.rename(root)


def pack_prefix(root: Path, archive: Path, is_included: Callable[[str], bool] = lambda name: True) -> None:
    def normalize_member(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        member.uid = member.gid = 0
        member.uname = member.gname = "root"
        member.mode = 0o755 if member.mode & 0o100 else 0o644
        return member if is_included(member.name) else None

    with tarfile.open(archive, "w:gz", compresslevel=1) as tar:
        for path in sorted(root.iterdir()):
            tar.add(path, path.name, filter=normalize_member)
