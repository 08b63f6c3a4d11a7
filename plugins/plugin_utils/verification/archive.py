"""Decides whether a tar archive of binaries is safe to unpack and can run on a board."""

import posixpath
import stat
import tarfile
from pathlib import Path
from typing import IO

from zlib_ng import gzip_ng

from . import gpu
from .binaries import check_architecture, check_symbols, report_corruption
from .essential import find_required_binaries
from .libraries import check_libraries
from .members import (
    CHUNK_BYTES,
    ArchiveContents,
    ArchiveError,
    BoundedReader,
    BoundedTar,
    InflateError,
    check_limits,
    explain_unreadable,
    is_unsafe_path,
    open_file,
)
from .result import VerificationResult, format_names
from .target import Target

_MAX_SYMLINK_HOPS = 40
_MAX_PATH_LENGTH = 1024
_INVALID_MEMBER = f"A member has a negative size or a path of over {_MAX_PATH_LENGTH} characters."
_READ_ERRORS = (tarfile.TarError, InflateError, EOFError, OSError, ValueError, RecursionError)


def verify_archive(
    path: str | Path, target: Target, *, needs_tensorrt: bool = False, gpu_required: bool = False
) -> VerificationResult:
    """Verify the .tar or .tar.gz at `path`. Raise ProvisioningError if the controller cannot read it."""
    path = Path(path)
    result = VerificationResult(unchecked=[key for key in target.list_unknown_keys() if key != "python"])
    try:
        members, contents = _read_members(path, result)
    except ArchiveError as error:
        result.add_error("integrity", str(error))
        return result
    _check_members(members, result)
    report_corruption(contents.corrupt_files, result)
    binaries = check_architecture(contents.binaries, target, (), result)
    result.gpu_architectures = gpu.list_architectures(binaries)
    bundled = {posixpath.basename(member.name) for member in members}
    roots = gpu.list_gpu_binaries(binaries, gpu_required, needs_tensorrt)
    check_libraries(binaries, find_required_binaries(binaries, [], roots), bundled, (), target, result)
    check_symbols(binaries, bundled, target, result)
    gpu.check_gpu(binaries, target, gpu_required, result)
    if needs_tensorrt:
        gpu.check_tensorrt(binaries, target, result)
    return result


def open_decompressed(file: BoundedReader) -> BoundedReader:
    return BoundedReader(gzip_ng.GzipNGFile(fileobj=file)) if file.peek(2)[:2] == b"\x1f\x8b" else file


def _read_members(path: Path, result: VerificationResult) -> tuple[list[tarfile.TarInfo], ArchiveContents]:
    members: list[tarfile.TarInfo] = []
    contents = ArchiveContents()
    with open_file(path) as file:
        packed = path.stat().st_size
        stream = open_decompressed(file)
        try:
            with BoundedTar(fileobj=stream) as archive:
                for member in archive:
                    members.append(member)
                    result.unpacked_size += member.size
                    check_limits(len(members), max(result.unpacked_size, stream.tell()), packed)
                    if member.size < 0 or max(len(member.name), len(member.linkname)) > _MAX_PATH_LENGTH:
                        raise ArchiveError(_INVALID_MEMBER)
                    member.pax_headers = {}
                    if member.isfile() and (data := archive.extractfile(member)):
                        contents.scan_member(posixpath.normpath(member.name), data)
                _validate_trailer(stream, packed)
        except _READ_ERRORS as error:
            # Read-ahead can reach the end of a truncated gzip stream before the first member is parsed.
            if not members and not isinstance(error, EOFError):
                raise ArchiveError(explain_unreadable(path, "tar or tar.gz archive")) from error
            message = f"{path.name} is truncated or corrupt ({error}). Download or copy it again."
            raise ArchiveError(message) from error
    if not members:
        raise ArchiveError(f"{path.name} contains no files. Build it again.")
    return members, contents


def _validate_trailer(stream: IO[bytes], packed: int) -> None:
    """Validate the rest of `stream`: tarfile treats a bad header as the end, and skips gzip's checksum."""
    padding = 0
    while chunk := stream.read(CHUNK_BYTES):
        if chunk.strip(b"\0"):
            raise tarfile.ReadError("data follows the last readable member")
        padding += len(chunk)
        check_limits(0, padding, packed)
    if padding < tarfile.BLOCKSIZE:
        raise tarfile.ReadError("the end marker is missing")


def _check_members(members: list[tarfile.TarInfo], result: VerificationResult) -> None:
    normalized = [(posixpath.normpath(member.name), member) for member in members]
    symlinks = {name: member.linkname for name, member in normalized if member.issym()}
    files = {name for name, member in normalized if member.isfile()}
    errors = {
        "These paths escape the destination": [m.name for m in members if is_unsafe_path(m.name)],
        "These links escape the destination, or form a cycle": [
            *(name for name in symlinks if not _is_confined(name, symlinks)),
            *(m.name for m in members if m.islnk() and not _is_archived_file(m.linkname, files)),
        ],
        # Their destination would depend on the extraction order.
        "These members would be written through a symlink": [
            name for name, member in normalized if _is_behind_symlink(name, member, symlinks)
        ],
        "These members are devices or pipes": [m.name for m in members if m.isdev()],
        "These files have the setuid or setgid bit": [
            m.name for m in members if not m.isdir() and m.mode & (stat.S_ISUID | stat.S_ISGID)
        ],
    }
    for message, names in errors.items():
        if names:
            result.add_error("integrity", f"{message}: {format_names(names)}. Do not unpack it.")


def _is_archived_file(name: str, files: set[str]) -> bool:
    return not is_unsafe_path(name) and posixpath.normpath(name) in files


def _is_behind_symlink(name: str, member: tarfile.TarInfo, symlinks: dict[str, str]) -> bool:
    if name in symlinks and (name == "." or not member.issym() or member.linkname != symlinks[name]):
        return True
    return any(name[:index] in symlinks for index, character in enumerate(name) if character == "/")


def _is_confined(name: str, symlinks: dict[str, str]) -> bool:
    """Resolve `name` through `symlinks` as the kernel would, since `..` after a symlink does not undo it."""
    pending = name.split("/")[::-1]
    resolved: list[str] = []
    hops = 0
    while pending:
        part = pending.pop()
        if part == "..":
            if not resolved:
                return False
            resolved.pop()
        elif part not in ("", "."):
            link_target = symlinks.get("/".join([*resolved, part]))
            if link_target is None:
                resolved.append(part)
                continue
            hops += 1
            if link_target.startswith("/") or hops > _MAX_SYMLINK_HOPS:
                return False
            pending += link_target.split("/")[::-1]
    return True
