"""The development cache, kept out of the checkout. Standard library only: the bootstrap uses it too."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "edgelab-boards-dev"


def compute_cache_key(*parts: object) -> str:
    """Return a short hash of `parts`. A Path contributes its content, or that of all the files under it."""
    hasher = hashlib.sha256()
    for part in parts:
        if not isinstance(part, Path):
            hasher.update(repr(part).encode())
            continue
        if not part.exists():
            raise FileNotFoundError(f"The cache key's input {part} does not exist.")
        for file in sorted(part.rglob("*")) if part.is_dir() else [part]:
            if file.is_file() and "__pycache__" not in file.parts:
                hasher.update(repr((str(file.relative_to(part)), file.read_bytes())).encode())
    return hasher.hexdigest()[:12]


@contextmanager
def acquire_lock(name: str, mode: int = fcntl.LOCK_EX) -> Iterator[None]:
    """Lock `name` against other threads and processes. A crash releases the lock."""
    path = CACHE / "locks" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        fcntl.flock(file, mode)
        yield


def ensure_cached_directory(name: str, key: str, populate: Callable[[Path], object]) -> Path:
    """Return a directory for which `populate` has run once, at its final path: venvs cannot be moved."""
    directory = CACHE / f"{name}-{key}"
    completion_marker = directory / ".complete"
    with acquire_lock(directory.name):
        if not completion_marker.exists():
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir(parents=True)
            populate(directory)
            completion_marker.touch()
    return directory


def ensure_collections_path() -> Path:
    """Return a directory in which Ansible finds this checkout as edgelab.boards."""

    def create_symlink(directory: Path) -> None:
        namespace = directory / "ansible_collections/edgelab"
        namespace.mkdir(parents=True)
        (namespace / "boards").symlink_to(CHECKOUT)

    return ensure_cached_directory("collections", compute_cache_key(str(CHECKOUT)), create_symlink)
