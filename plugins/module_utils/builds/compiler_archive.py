"""Creates the tar for a helper: distccd, a compiler, and a shell and tar for nvcc's jobs, from Debian packages."""

import io
import os
import re
import struct
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Callable, ContextManager, Iterable

CUDA_JOB_PACKAGES = ("dash", "tar")
# Enough to compile preprocessed source. Headers, linkers and the target's libraries are omitted.
COMPILER_FILE_PATTERN = re.compile(
    r"usr/bin/(distccd|dash|tar|(\w+-linux-gnu\w*-)?(gcc|g\+\+|as)(-[\d.]+)?)"
    r"|usr/\w+-linux-gnu\w*/bin/as"
    r"|usr/lib(64|/\w+-linux-gnu\w*)?/\w[\w.+-]*\.so[.\d]*"
    r"|usr/lib(exec)?/gcc(-cross)?/\w+-linux-gnu\w*/\d[\d.]*/cc1(plus)?",
    re.ASCII,
)
_BLOCK_BYTES = 64 * 1024
# Each thread keeps one file in memory.
_MAX_THREADS = 3


def has_compiler_files(deb: str) -> bool:
    return not re.search(r"-(cross|dev)_", os.path.basename(deb))


def write_compiler_archive(
    path: str, debs: Iterable[str], open_data_tar: Callable[[str], ContextManager[IO[bytes]]]
) -> None:
    """`open_data_tar` returns the files of one of `debs` as a tar stream."""
    write_lock = threading.Lock()

    def add_package(deb: str) -> None:
        with open_data_tar(deb) as data, tarfile.open(fileobj=data, mode="r|", bufsize=_BLOCK_BYTES) as tar:
            for member in tar:
                member.name, member.pax_headers = _to_usr_path(member.name), {}
                if member.islnk():
                    member.type, member.linkname = tarfile.SYMTYPE, "/" + _to_usr_path(member.linkname)
                if COMPILER_FILE_PATTERN.fullmatch(member.name) and (member.isfile() or member.issym()):
                    content = _read_member(tar, member)
                    member.size = len(content)
                    with write_lock:
                        archive.addfile(member, io.BytesIO(content))

    with tarfile.open(path, "w") as archive, ThreadPoolExecutor(_MAX_THREADS) as pool:
        list(pool.map(add_package, debs))


def _to_usr_path(name: str) -> str:
    return re.sub(r"^\./(usr/)?", "usr/", name)


def _read_member(tar: tarfile.TarFile, member: tarfile.TarInfo) -> bytes:
    stream = tar.extractfile(member) if member.isfile() else None
    if stream is None:
        return b""
    return _read_loaded_segments(stream) if member.name.endswith(("/cc1", "/cc1plus")) else stream.read()


def _read_loaded_segments(program: IO[bytes]) -> bytes:
    """Read `program` to the end of its last segment. In Debian 11's compilers, 200 MB of symbols follow."""
    head = bytearray(program.read(_BLOCK_BYTES))
    if not head.startswith(b"\x7fELF\2\1"):
        return bytes(head) + program.read()
    table_offset, entry_size, count = struct.unpack_from("<32xQ14xHH", head)
    offsets = range(table_offset, table_offset + count * entry_size, entry_size)
    end = max(sum(struct.unpack_from("<8xQ16xQ", head, offset)) for offset in offsets)
    # Remove the reference to the section table.
    head[40:48], head[60:64] = bytes(8), bytes(4)
    return bytes(head) + program.read(max(0, end - len(head)))
