"""Detects that a file has changed, without reading it."""

from pathlib import Path
from typing import Dict, Iterable, List, Optional

FileSignatures = Dict[str, Optional[List[int]]]


def read_signatures(paths: Iterable[Path]) -> FileSignatures:
    """Return the size, mtime and ctime of `paths`, not following symlinks. No edit can restore the ctime."""
    signatures: FileSignatures = {}
    for path in paths:
        try:
            status = path.lstat()
            signatures[str(path)] = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        except (FileNotFoundError, NotADirectoryError):
            signatures[str(path)] = None
    return signatures
