"""Streams the members of a wheel or tar archive, within limits."""

import io
import re
import tarfile
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, cast

from zlib_ng import zlib_ng

from ...module_utils.core.disks import GIB
from ...module_utils.core.errors import ProvisioningError
from . import elf

MAX_UNPACKED_BYTES = 32 * GIB
MAX_MEMBERS = 100_000
# Real wheels unpack to 2 to 10 times their size.
MAX_COMPRESSION_RATIO = 100
# The largest read into memory: a zip's index, a tar's extended headers, a RECORD.
MAX_READ_BYTES = 16 << 20
_TAR_HEADER_BYTES = 2048
CHUNK_BYTES = 1 << 18
# zlib_ng's type stubs declare this class as an instance.
InflateError = cast(type[Exception], zlib_ng.error)
# Paddle does not link TensorRT, but resolves this symbol on first use.
_TENSORRT_ENTRY = b"createInferRuntime_INTERNAL"


class ArchiveError(Exception):
    """The archive cannot be read to its end. The message has the cause."""


class BoundedReader(io.BufferedReader):
    """Limits reads, whose size zipfile and tarfile take from untrusted headers."""

    # If set, the limit for all further reads together.
    remaining_bytes: int | None = None

    def read(self, size: int | None = -1, /) -> bytes:
        if (size or 0) > (MAX_READ_BYTES if self.remaining_bytes is None else self.remaining_bytes):
            raise ArchiveError(f"Its index is larger than the limit of {MAX_READ_BYTES >> 20} MiB.")
        data = super().read(size)
        if self.remaining_bytes is not None:
            self.remaining_bytes -= len(data)
        return data


class BoundedTar(tarfile.TarFile):
    """Reads from a BoundedReader. tarfile keeps every header, and may split a long one into many reads."""

    _header_bytes_left = MAX_READ_BYTES

    def next(self) -> tarfile.TarInfo | None:
        reader = cast(BoundedReader, self.fileobj)
        reader.remaining_bytes = min(MAX_READ_BYTES, self._header_bytes_left + _TAR_HEADER_BYTES)
        try:
            return super().next()
        finally:
            self._header_bytes_left, reader.remaining_bytes = reader.remaining_bytes, None


@dataclass
class ArchiveContents:
    binaries: list[elf.Binary] = field(default_factory=list)
    # Maps the path of each unloadable ELF file to the reason.
    corrupt_files: dict[str, str] = field(default_factory=dict)

    def scan_member(self, path: str, stream: IO[bytes], on_chunk: Callable[[bytes], object] = len) -> None:
        """Read the member `path` from `stream`, pass each chunk to `on_chunk`, and parse it if it is ELF."""
        chunk = stream.read(CHUNK_BYTES)
        if not chunk.startswith(elf.MAGIC):
            while chunk:
                on_chunk(chunk)
                chunk = stream.read(CHUNK_BYTES)
            return
        # ELF section headers are at the end and point backwards, which requires a seekable copy.
        with SpooledTemporaryFile(max_size=4 << 20) as copy:
            calls_tensorrt, tail = False, b""
            while chunk:
                on_chunk(chunk)
                _write_chunk(copy, chunk)
                calls_tensorrt |= _TENSORRT_ENTRY in chunk or _TENSORRT_ENTRY in tail + chunk[:32]
                tail, chunk = chunk[-32:], stream.read(CHUNK_BYTES)
            try:
                self.binaries.append(replace(elf.read_binary(copy, path), calls_tensorrt=calls_tensorrt))
            except ValueError as error:
                self.corrupt_files[path] = str(error)


def _write_chunk(copy: IO[bytes], chunk: bytes) -> None:
    try:
        copy.write(chunk)
        copy.flush()
    except OSError as error:
        raise ProvisioningError(
            f"The controller's temporary directory cannot store a library for inspection: {error.strerror}.",
            "Free some space there, or set TMPDIR to another directory.",
        ) from error


def open_file(path: Path) -> BoundedReader:
    try:
        if path.exists() and not path.is_file():
            raise ProvisioningError(f"{path} is not a file.", "Specify the path of a regular file.")
        return BoundedReader(io.FileIO(path))
    except OSError as error:
        cause = f"{path} cannot be read on the controller: {error.strerror}."
        raise ProvisioningError(cause, "Check the path.") from error


def check_limits(member_count: int, unpacked_bytes: int, packed_bytes: int) -> None:
    if member_count > MAX_MEMBERS:
        raise ArchiveError(f"It has more than the limit of {MAX_MEMBERS:,} members.")
    if unpacked_bytes > MAX_UNPACKED_BYTES:
        raise ArchiveError(f"It unpacks to more than the limit of {MAX_UNPACKED_BYTES // GIB} GiB.")
    if unpacked_bytes > max(GIB, MAX_COMPRESSION_RATIO * packed_bytes):
        raise ArchiveError(f"It unpacks to more than the limit of {MAX_COMPRESSION_RATIO} times its size.")


def is_unsafe_path(name: str) -> bool:
    return bool(re.match(r"[/\\]|[A-Za-z]:[/\\]", name)) or ".." in re.split(r"[/\\]", name)


def explain_unreadable(path: Path, expected: str) -> str:
    """Describe the content of `path`, which is not an archive of the `expected` format."""
    with path.open("rb") as file:
        head = file.read(1024)
    text = head.lower().removeprefix(b"\xef\xbb\xbf").lstrip()
    if not head:
        description = "is empty"
    elif text.startswith(b"<") and re.search(rb"<(!doctype html|html|head|body|\?xml)", text):
        description = (
            f"is a web page (HTML or XML), not a {expected}: the server sent an error or a login page"
        )
    elif text.startswith(b"version https://git-lfs"):
        description = f"is a Git LFS pointer, not the {expected} that it refers to"
    elif head.startswith(b"PK\x03\x04") and expected == "zip file":
        description = "starts as a zip file but is truncated or corrupt"
    else:
        description = f"is not a {expected}"
    return f"{path.name} {description}. Download or copy it again."
