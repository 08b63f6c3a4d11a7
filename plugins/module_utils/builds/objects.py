"""After a kill or a power cut, make treats a partly written object as up to date."""

import os
import struct
from typing import IO, List, Optional, Sequence

_ELF_MAGIC, _AR_MAGIC = b"\x7fELF", b"!<arch>\n"
_OUTPUT_SUFFIXES = (".o", ".obj", ".lo", ".a", ".so", ".cubin")


def delete_truncated_files(directory: str, unpack_interval: Optional[Sequence[float]] = None) -> List[str]:
    """Delete incomplete compiler and linker outputs, except source files created in `unpack_interval`."""
    # An interval, since a board's clock can go back at a boot.
    start, end = unpack_interval or (0, 0)
    deleted = []
    for parent, _, names in os.walk(directory):
        for path in (os.path.join(parent, name) for name in names):
            is_regular = os.path.isfile(path) and not os.path.islink(path)
            if is_regular and not start <= os.path.getctime(path) <= end and is_truncated(path):
                os.unlink(path)
                deleted.append(path)
    return deleted


def is_truncated(path: str) -> bool:
    size = os.path.getsize(path)
    with open(path, "rb") as stream:
        header = stream.read(64)
        if header.startswith(_ELF_MAGIC):
            return not _has_section_table(stream, header, size)
        if header.startswith(_AR_MAGIC):
            return not _has_all_members(stream, size)
    # The file's length can reach the disk without its content. A stamp file is empty too, but is no output.
    name = os.path.basename(path)
    is_program = "." not in name and os.access(path, os.X_OK)
    is_output = name.endswith(_OUTPUT_SUFFIXES) or ".so." in name or is_program
    return is_output and any(magic.startswith(header.rstrip(b"\0")) for magic in (_ELF_MAGIC, _AR_MAGIC))


def _has_section_table(stream: IO[bytes], header: bytes, size: int) -> bool:
    """The table comes last in the file, and its last entry is never blank."""
    if len(header) < 64:
        return False
    offset, entry_size, count = struct.unpack_from("<40xQ10xHH" if header[4] == 2 else "<32xI10xHH", header)
    if offset == 0:
        return True
    # A count of 0 means more than 65279 sections, and the first entry has the real count.
    if offset + entry_size * max(count, 1) > size:
        return False
    stream.seek(offset + entry_size * max(count - 1, 0))
    return bool(stream.read(entry_size).strip(b"\0"))


def _has_all_members(stream: IO[bytes], size: int) -> bool:
    position, last_indexed = len(_AR_MAGIC), 0
    while position < size:
        stream.seek(position)
        header = stream.read(60)
        if not header.endswith(b"`\n") or len(header) < 60 or not header[48:58].strip().isdigit():
            return False
        if header.startswith(b"/ "):
            # The symbol index reveals a truncation between two members.
            count = min(int.from_bytes(stream.read(4), "big"), size // 4)
            stream.seek(4 * max(count - 1, 0), os.SEEK_CUR)
            last_indexed = int.from_bytes(stream.read(4), "big") if count else 0
        position += 60 + int(header[48:58])
        if position > size:
            return False
        position += position % 2
    return last_indexed < size
