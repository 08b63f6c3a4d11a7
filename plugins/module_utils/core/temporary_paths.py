"""Large temporary files and directories. A marker file names each, so that a later run can delete it."""

import contextlib
import fcntl
import glob
import json
import os
from typing import Iterator, List, Tuple

from . import paths
from .files import remove_path

_MARKER_PREFIX = "draft-"


@contextlib.contextmanager
def track_temporary_path(path: str) -> Iterator[None]:
    """Delete `path` unless the block succeeds: immediately after an error, or in a later run after a kill.

    The block creates `path`, and nothing may rely on it until the block has ended.
    """
    os.makedirs(paths.STATE, exist_ok=True)
    marker_path = os.path.join(paths.STATE, _MARKER_PREFIX + os.urandom(8).hex())
    descriptor = os.open(marker_path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        # The lock ends with this process, which distinguishes an abandoned path from one in use.
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        # As JSON, so that a truncated marker names no path.
        os.write(descriptor, json.dumps([path]).encode())
        os.fsync(descriptor)
        yield
    except Exception:
        remove_path(path)
        raise
    finally:
        remove_path(marker_path)
        os.close(descriptor)


def delete_abandoned_paths() -> None:
    for marker_path, temporary_paths in _read_stale_markers():
        for path in [*temporary_paths, marker_path]:
            remove_path(path)


def get_abandoned_bytes(device: int) -> int:
    """Return the space on the file system `device` that the next change of the board reclaims."""
    return sum(_measure_tree(path, device) for _, abandoned in _read_stale_markers() for path in abandoned)


def _read_stale_markers() -> Iterator[Tuple[str, List[str]]]:
    for marker_path in glob.glob(os.path.join(glob.escape(paths.STATE), _MARKER_PREFIX + "*")):
        try:
            with open(marker_path) as marker:
                fcntl.flock(marker, fcntl.LOCK_SH | fcntl.LOCK_NB)
                # A marker that was deleted before its lock was released belongs to a block that succeeded.
                temporary_paths = json.load(marker) if os.path.exists(marker_path) else []
        except (BlockingIOError, FileNotFoundError, PermissionError):
            continue
        except ValueError:
            temporary_paths = []
        yield marker_path, temporary_paths


def _measure_tree(root: str, device: int) -> int:
    files = [os.path.join(directory, name) for directory, _, names in os.walk(root) for name in names]
    size = 0
    for path in [root, *files]:
        with contextlib.suppress(FileNotFoundError):
            status = os.lstat(path)
            size += status.st_blocks * 512 if status.st_dev == device else 0
    return size
