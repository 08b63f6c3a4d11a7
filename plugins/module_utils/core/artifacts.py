"""The board's cache of store files, named by checksum, so that none is uploaded twice."""

import contextlib
import hashlib
import os
import re
from typing import IO, Iterable, List, Optional

from . import paths
from .commands import run_command
from .errors import ProvisioningError
from .files import get_temporary_path, list_directory, remove_path
from .temporary_paths import track_temporary_path

# Below malloc's threshold for mmap, which would add page faults to each read.
_BLOCK_BYTES = 64 * 1024


def get_artifact_path(sha256: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{64}", sha256):
        raise ProvisioningError(f"{sha256!r} is not a SHA-256 checksum.", "Name files by their checksum.")
    return os.path.join(paths.ARTIFACTS, sha256)


def list_cached_artifacts() -> List[str]:
    return list_directory(paths.ARTIFACTS)


def import_upload_archive(upload_archive: str) -> None:
    """Move the files of `upload_archive` into the cache. The login user owns it, so checksums are verified."""
    # Imported here, since most calls upload nothing.
    import tarfile

    os.makedirs(paths.ARTIFACTS, exist_ok=True)
    try:
        with tarfile.open(upload_archive, "r:") as archive:
            for member in archive:
                path, content = get_artifact_path(member.name), archive.extractfile(member)
                # This runs outside the board's lock, so another run may be uploading the same file.
                temporary_path = get_temporary_path(f"{path}.{os.getpid()}")
                with track_temporary_path(temporary_path):
                    with open(temporary_path, "wb") as copy:
                        is_intact = content is not None and hash_stream(content, copy) == member.name
                    if is_intact:
                        os.replace(temporary_path, path)
                    remove_path(temporary_path)
    except tarfile.TarError:
        raise ProvisioningError("An upload was truncated.", "Check the network, then run again.") from None
    remove_path(upload_archive)


def require_artifacts(checksums: Iterable[str]) -> None:
    """Raise if any of `checksums` is missing or corrupt. The controller uploads those in the detail `needs`."""
    missing = [sha256 for sha256 in checksums if not _is_intact(sha256)]
    if missing:
        raise ProvisioningError(
            f"{len(missing)} uploaded file(s) are missing or corrupt on the board.",
            "Check the network and the board's storage, then run again.",
            needs=missing,
        )


def _is_intact(sha256: str) -> bool:
    with contextlib.suppress(FileNotFoundError):
        return hash_file(get_artifact_path(sha256)) == sha256
    return False


def unpack_archive(archive: str, directory: str) -> None:
    """Extract the tar `archive`, with any compression, into `directory` as the current user."""
    os.makedirs(directory, exist_ok=True)
    options = ["--no-same-owner", "--no-same-permissions", "--warning=no-timestamp"]
    run_command(["tar", "--extract", *options, "--directory", directory, "--file", archive], timeout=7200)


def delete_artifacts(checksums: Iterable[str]) -> None:
    for sha256 in checksums:
        remove_path(get_artifact_path(sha256))


def hash_file(path: str) -> str:
    # A buffer would cost each small file three more system calls.
    with open(path, "rb", buffering=0) as stream:
        return hash_stream(stream)


def hash_stream(source: IO[bytes], copy: Optional[IO[bytes]] = None) -> str:
    digest = hashlib.sha256()
    for block in iter(lambda: source.read(_BLOCK_BYTES), b""):
        digest.update(block)
        if copy:
            copy.write(block)
    return digest.hexdigest()
