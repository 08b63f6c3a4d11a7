"""Wheels and programs from PyPI, in the development cache."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from tools.cache import CACHE, compute_cache_key, ensure_cached_directory


def download_wheel(requirement: str, python: str, platform: str) -> Path:
    """Return the wheel of `requirement` for `python` and `platform`, without its dependencies."""
    pip = [sys.executable, "-m", "pip"]
    options = ["--no-deps", "--only-binary=:all:", "--ignore-requires-python", "--python-version", python]

    def run_pip_download(directory: Path) -> None:
        subprocess.run(
            [*pip, "download", *options, "--platform", platform, "-d", directory, requirement], check=True
        )

    (path,) = ensure_cached_directory(
        "wheel", compute_cache_key(requirement, python, platform), run_pip_download
    ).glob("*.whl")
    return path


def create_venv(
    directory: Path, interpreter: Path, requirements: Sequence[str], compile_bytecode: bool = True
) -> None:
    """Install pip and `requirements` in a new venv, with the uv of the running environment."""
    uv = [f"{sys.prefix}/bin/uv", "--quiet", "--no-config", f"--cache-dir={CACHE / 'uv'}"]
    options = [f"--python={directory}", *(["--compile-bytecode"] if compile_bytecode else [])]
    subprocess.run([interpreter, "-m", "venv", "--without-pip", directory], check=True)
    subprocess.run([*uv, "pip", "install", *options, "pip", *requirements], check=True)


def ensure_venv(name: str, *requirements: str, compile_bytecode: bool = True) -> Path:
    """Return a cached venv of the running Python, with `requirements` installed."""
    return ensure_cached_directory(
        name,
        compute_cache_key(requirements, sys.version),
        lambda directory: create_venv(directory, Path(sys.executable), requirements, compile_bytecode),
    )
