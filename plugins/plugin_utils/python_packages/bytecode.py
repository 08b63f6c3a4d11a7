"""Byte-compiles every wheel once, on the controller: bytecode depends only on the Python version."""

import contextlib
import os
import platform
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TypedDict

from platformdirs import user_cache_path

from ...module_utils.core.errors import ProvisioningError
from ...module_utils.core.types import FileReference
from ...module_utils.resources.venv.types import VenvDesiredState
from ...module_utils.resources.venv.wheels import compute_source_mtime
from ..core.progress import track_activity
from ..settings import parsing
from ..settings.settings import Settings
from ..state.run import compute_once_per_run, get_run_directory
from ..store.store import CorruptEntryError, Store
from .conda import ensure_conda_prefix

KIND, ARCHIVE_NAME = "bytecode", "bytecode.tar.gz"
# About the time that a board takes to compile a venv itself.
DOWNLOAD_TIMEOUT_SECONDS = 60


class BytecodeDetails(TypedDict):
    wheel: str
    name: str
    python: str


class _PythonUnavailableError(Exception):
    """The controller cannot run the venv's Python version."""


def ensure_bytecode(venv: VenvDesiredState, settings: Settings) -> dict[str, FileReference]:
    """Map the checksums of the wheels in `venv` to their bytecode. A board compiles the omitted wheels."""
    store, version = Store.from_settings(settings), venv["python_version"]

    def compile_wheel(wheel: FileReference, directory: Path) -> BytecodeDetails:
        script = Path(__file__).with_name("compile_wheel.py")
        source_mtime = compute_source_mtime(wheel["sha256"])
        arguments = [store.get_verified_path(wheel), directory / ARCHIVE_NAME, source_mtime]
        # SOURCE_DATE_EPOCH would change the bytecode's format.
        environment = {"LC_ALL": "C.UTF-8", "TMPDIR": str(get_run_directory())}
        command = [_ensure_python(version, store, settings), "-IB", str(script), *map(str, arguments)]
        with track_activity(lambda: f"byte-compiling {wheel['name']}"):
            subprocess.run(command, env=environment, capture_output=True, check=True)
        return BytecodeDetails(wheel=wheel["key"], name=wheel["name"], python=version)

    def ensure_archive(wheel: FileReference) -> FileReference | None:
        # The upload detects a corrupt wheel again, and replaces it.
        with contextlib.suppress(_PythonUnavailableError, CorruptEntryError, subprocess.CalledProcessError):
            entry = store.ensure_entry(KIND, [wheel["sha256"], version], partial(compile_wheel, wheel))
            return entry.get_reference(ARCHIVE_NAME)
        return None

    def ensure_archives() -> dict[str, FileReference]:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            pairs = zip(venv["wheels"], pool.map(ensure_archive, venv["wheels"]), strict=True)
            return {wheel["sha256"]: archive for wheel, archive in pairs if archive}

    return compute_once_per_run([KIND, store.state, version, venv["wheels"]], ensure_archives)


def _ensure_python(version: str, store: Store, settings: Settings) -> str:
    if version == "{}.{}".format(*sys.version_info):
        return sys.executable

    def install_python() -> str | None:
        # Kept between runs: solving and linking take longer than a small change to the venv.
        root = user_cache_path("edgelab-boards") / "pythons" / f"{version}-{platform.machine()}"
        specs = [f"python {version}.* *_cpython"]
        channel = settings.get("boards_conda_channel", parsing.parse_location)
        with contextlib.suppress(ProvisioningError, OSError, subprocess.CalledProcessError):
            ensure_conda_prefix(specs, channel, root, timeout_seconds=DOWNLOAD_TIMEOUT_SECONDS)
            # It does not start on every system, such as one without glibc.
            subprocess.run([root / "bin/python3", "-IBc", ""], capture_output=True, check=True)
            return str(root / "bin/python3")
        shutil.rmtree(root, ignore_errors=True)
        return None

    if store.offline or not (python := compute_once_per_run(["python", version], install_python)):
        raise _PythonUnavailableError
    return python
