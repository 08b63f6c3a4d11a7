"""Programs from conda-forge, for machines that have no conda."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from tools.cache import CACHE, compute_cache_key, ensure_cached_directory

INSTALLER = Path(__file__).with_name("conda_install.py")


def ensure_conda_prefix(name: str, specs: Sequence[str], platform: str | None = None) -> Path:
    """Return a cached prefix with `specs` installed, for this machine or a `platform` such as linux-aarch64."""

    def install_packages(prefix: Path) -> None:
        # In a subprocess, since rattler's threads do not survive a fork of the caller.
        env = {**os.environ, "RATTLER_CACHE_DIR": str(CACHE / "rattler")}
        subprocess.run([sys.executable, INSTALLER, prefix, platform or "", *specs], env=env, check=True)

    return ensure_cached_directory(
        f"conda-{name}", compute_cache_key(sorted(specs), platform), install_packages
    )
