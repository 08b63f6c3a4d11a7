"""Compares a wheel's members with its RECORD, reading each once."""

import base64
import csv
import hashlib
import io
import posixpath
import zlib
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from zipfile import BadZipFile, ZipFile, ZipInfo

from zlib_ng import zlib_ng

from .members import MAX_READ_BYTES, ArchiveContents, ArchiveError, InflateError, is_unsafe_path
from .result import VerificationResult, format_names

# What zipfile raises for corrupt input.
ZIP_ERRORS = (BadZipFile, zlib.error, EOFError, OSError, ValueError, NotImplementedError, OverflowError)
_ALGORITHMS = {"sha256", "sha384", "sha512", "sha3_256", "sha3_384", "sha3_512", "blake2b", "blake2s"}
# zlib and hashlib release the GIL, which is worth a thread only for large members.
_LARGE_BYTES = 1 << 20
_REMEDY = "Download or build the wheel again."
_MISMATCH = "These files differ from their hashes in RECORD"


def read_text(wheel: ZipFile, name: str) -> str:
    try:
        with wheel.open(name) as stream:
            data = stream.read(MAX_READ_BYTES)
            if stream.read(1):
                raise ArchiveError(f"{name} is larger than the limit of {MAX_READ_BYTES >> 20} MiB.")
    except KeyError:
        raise ArchiveError(f"{name} is missing. {_REMEDY}") from None
    except ZIP_ERRORS as error:
        raise ArchiveError(f"{name} is corrupt ({error}). Download or copy the wheel again.") from error
    return data.decode("utf-8-sig", errors="replace")


def scan_members(wheel: ZipFile, dist_info: str, result: VerificationResult) -> ArchiveContents:
    files = [member for member in wheel.infolist() if not member.filename.endswith("/")]
    hashes = _read_record(wheel, dist_info, result)
    contents = ArchiveContents()
    errors = defaultdict(list)

    def scan_file(member: ZipInfo) -> tuple[str, str]:
        name = member.filename
        return name, _verify_member(wheel, member, (hashes or {}).get(posixpath.normpath(name), ""), contents)

    with ThreadPoolExecutor(max_workers=3) as pool:
        large = sorted((m for m in files if m.file_size >= _LARGE_BYTES), key=lambda m: -m.file_size)
        pending = pool.map(scan_file, large)
        for name, message in [*(scan_file(m) for m in files if m.file_size < _LARGE_BYTES), *pending]:
            errors[message].append(name)
    contents.binaries.sort(key=lambda binary: binary.path)

    if hashes is not None:
        names = {posixpath.normpath(member.filename) for member in wheel.infolist()}
        exempt = {f"{dist_info}/RECORD{suffix}" for suffix in ("", ".jws", ".p7s")}
        present = {posixpath.normpath(member.filename) for member in files} - exempt
        errors["These files are not listed in RECORD"] += present - hashes.keys()
        errors["These files are listed in RECORD but missing"] += hashes.keys() - names
        if unhashed := [n for n in present & hashes.keys() if hashes[n].partition("=")[0] not in _ALGORITHMS]:
            result.add_warning("integrity", f"RECORD has no strong hash of {format_names(unhashed)}.")
    # Publishers sign these after RECORD is written, and Linux never loads them.
    if signed := {name for name in errors[_MISMATCH] if name.endswith((".dll", ".exe", ".pyd", ".dylib"))}:
        errors[_MISMATCH] = [name for name in errors[_MISMATCH] if name not in signed]
        result.add_warning("integrity", f"{_MISMATCH}, but are not for Linux: {format_names(signed)}.")
    for message, members in errors.items():
        if message and members:
            result.add_error("integrity", f"{message}: {format_names(members)}. {_REMEDY}")
    if unsafe := format_names(name for name in [*wheel.namelist(), *(hashes or ())] if is_unsafe_path(name)):
        result.add_error("integrity", f"These paths escape the destination: {unsafe}. Do not install it.")
    return contents


def _read_record(wheel: ZipFile, dist_info: str, result: VerificationResult) -> dict[str, str] | None:
    try:
        rows = csv.reader(io.StringIO(read_text(wheel, f"{dist_info}/RECORD"), newline=""))
        hashes = {}
        for row in filter(None, rows):
            # Wheels that were made on Windows may have backslashes here.
            hashes[posixpath.normpath(row[0].replace("\\", "/"))] = row[1] if len(row) > 1 else ""
            if len(hashes) > 2 * len(wheel.infolist()) + 1000:
                raise ArchiveError("RECORD lists far more files than the wheel has. Build the wheel again.")
        return hashes
    except ArchiveError as error:
        result.add_error("integrity", str(error))
    except csv.Error as error:
        result.add_error("integrity", f"RECORD is malformed ({error}). Build the wheel again.")
    return None


def _verify_member(wheel: ZipFile, member: ZipInfo, recorded: str, contents: ArchiveContents) -> str:
    """Return the error message for `member`, or "" if it matches the `recorded` hash."""
    algorithm, _, expected = recorded.partition("=")
    hasher = hashlib.new(algorithm if algorithm in _ALGORITHMS else "sha256")
    try:
        with wheel.open(member) as stream:
            # Twice as fast as zlib's. zipfile has no option for it, and still checks sizes and the CRC itself.
            vars(stream)["_decompressor"] = zlib_ng.decompressobj(-zlib.MAX_WBITS)
            contents.scan_member(member.filename, stream, hasher.update)
    except (*ZIP_ERRORS, InflateError):
        return "These files are corrupt inside the zip file"
    # The standard specifies the first encoding; build scripts also write the others.
    digest = hasher.digest()
    encodings = (base64.urlsafe_b64encode(digest), base64.b64encode(digest), digest.hex().encode())
    if algorithm in _ALGORITHMS and expected.rstrip("=") not in (s.decode().rstrip("=") for s in encodings):
        return _MISMATCH
    return ""
