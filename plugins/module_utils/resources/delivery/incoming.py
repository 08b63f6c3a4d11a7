"""Uploaded content that no tree contains yet. It outlasts an interruption, so that a delivery resumes."""

import glob
import hashlib
import os
import re
import shutil
from typing import IO, Dict, Iterator, Tuple

from ...core.artifacts import hash_file
from ...core.disks import MIB
from ...core.errors import ProvisioningError
from ...core.files import replace_path
from ...core.temporary_paths import track_temporary_path
from .types import DIGEST_LENGTH, Uploads, get_blob_mode

_HEADER = re.compile(rb"([0-9a-f]{%d}x?) ([0-9]{1,12})\n" % DIGEST_LENGTH)


class CorruptUploadError(ProvisioningError):
    def __init__(self, cause: str = "", remedy: str = "") -> None:
        super().__init__(
            cause or "An uploaded file has the wrong checksum on the board.",
            remedy or "Check the network and the board's storage, then run again.",
        )


def write_blob(pack: IO[bytes], blob_id: str, content: bytes) -> None:
    """Append to `pack`, a concatenation of small files that is several times faster to read than a tar."""
    pack.write(f"{blob_id} {len(content)}\n".encode())
    pack.write(content)


def read_blobs(pack: IO[bytes]) -> Iterator[Tuple[str, bytes]]:
    """Yield the id and the verified content of each blob in `pack`."""
    for line in iter(lambda: pack.readline(100), b""):
        header = _HEADER.fullmatch(line)
        if not header:
            raise CorruptUploadError
        blob_id, content = header.group(1).decode(), pack.read(int(header.group(2)))
        _validate_digest(blob_id, hashlib.sha256(content).hexdigest())
        yield blob_id, content


def _validate_digest(blob_id: str, sha256: str) -> None:
    if blob_id[:DIGEST_LENGTH] != sha256[:DIGEST_LENGTH]:
        raise CorruptUploadError


def list_incoming_blobs(directory: str) -> Dict[str, str]:
    """Return the path of each blob by its id."""
    batches = glob.glob(f"{glob.escape(directory)}/batch-*")
    return {name: f"{batch}/{name}" for batch in batches for name in os.listdir(batch)}


def import_uploads(directory: str, uploads: Uploads, destinations: Dict[str, str]) -> Dict[str, str]:
    """Verify `uploads`, and move them into `directory`, except the packed blobs that are in `destinations`.

    Return the part of `destinations` that was written.
    """
    name = os.urandom(8).hex()
    staging, written = f"{directory}/staging-{name}", {}
    with track_temporary_path(staging):
        os.makedirs(staging)
        for upload, blob_id in uploads.items():
            if blob_id:
                _import_file(upload, staging, blob_id)
            else:
                written.update(_import_pack(upload, staging, destinations))
        # After a power cut, a batch must not contain truncated files.
        if os.listdir(staging):
            os.sync()
        replace_path(staging, f"{directory}/batch-{name}")
    return written


def _import_file(upload: str, staging: str, blob_id: str) -> None:
    path = shutil.move(upload, f"{staging}/{blob_id}")
    os.chown(path, os.geteuid(), os.getegid())
    os.chmod(path, get_blob_mode(blob_id))
    _validate_digest(blob_id, hash_file(path))


def _import_pack(upload: str, staging: str, destinations: Dict[str, str]) -> Dict[str, str]:
    written = {}
    with open(upload, "rb", buffering=MIB) as pack:
        for blob_id, content in read_blobs(pack):
            if blob_id in destinations:
                written[blob_id] = destinations[blob_id]
            _write_file(written.get(blob_id) or f"{staging}/{blob_id}", content, get_blob_mode(blob_id))
    os.unlink(upload)
    return written


def _write_file(path: str, content: bytes, mode: int) -> None:
    """A file object would double the number of system calls."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, mode)
    try:
        while content:
            content = content[os.write(descriptor, content) :]
    finally:
        os.close(descriptor)
