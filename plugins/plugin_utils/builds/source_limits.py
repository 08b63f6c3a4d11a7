"""Rejects a source archive that would fill a builder's disk, before it is uploaded."""

import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from ...module_utils.core.disks import GIB, format_size
from ...module_utils.core.errors import ProvisioningError

MAX_ARCHIVE_BYTES = 4 * GIB
MAX_UNPACKED_BYTES = 16 * GIB
MAX_FILE_COUNT = 500_000
_REMEDY = "Name an archive of the source alone, without build trees or data."


def validate_archive_size(path: Path) -> None:
    if path.stat().st_size > MAX_ARCHIVE_BYTES:
        limit = format_size(MAX_ARCHIVE_BYTES)
        raise ProvisioningError(f"{path.name} is larger than the limit of {limit}.", _REMEDY)


def validate_archive(path: Path) -> None:
    validate_archive_size(path)
    total_bytes = 0
    try:
        for count, size in enumerate(_read_member_sizes(path), 1):
            total_bytes += size
            if total_bytes > MAX_UNPACKED_BYTES or count > MAX_FILE_COUNT:
                limits = f"{format_size(MAX_UNPACKED_BYTES)} or {MAX_FILE_COUNT:,} files"
                raise ProvisioningError(f"{path.name} unpacks to more than the limit of {limits}.", _REMEDY)
    except tarfile.TarError, zipfile.BadZipFile, EOFError, OSError, lzma.LZMAError, zlib.error:
        raise ProvisioningError(
            f"{path.name} is not a complete zip or tar archive.",
            "Fetch it again. A tar may be plain, or packed with gzip, bzip2 or xz.",
        ) from None


def _read_member_sizes(path: Path) -> Iterator[int]:
    with path.open("rb") as stream:
        is_zip = stream.read(4) == b"PK\3\4"
    if is_zip:
        with zipfile.ZipFile(path) as archive:
            yield from (member.file_size for member in archive.infolist())
        return
    with tarfile.open(path) as tar:
        while member := tar.next():
            yield member.size
            tar.members.clear()  # type: ignore[attr-defined]  # or it keeps every header in memory
