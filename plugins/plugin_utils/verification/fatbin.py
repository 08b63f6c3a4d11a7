"""Lists the GPU code in CUDA fat binaries. The headers suffice, so compressed payloads are not read."""

import struct
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

_MAGIC = struct.pack("<I", 0xBA55ED50)
# Magic, version, header size, size of the entries.
_CONTAINER = struct.Struct("<4s2xHQ")
# Kind, header size, payload size, minor and major version of the payload's format, architecture, flags.
_ENTRY = struct.Struct("<H2xIQ8xHHI8xQ")
_PTX, _CUBIN = 1, 2
_ARCHITECTURE_SPECIFIC, _FAMILY_SPECIFIC = 1 << 20, 1 << 21
_MAX_ENTRIES = 500_000
_MAX_KINDS = 2_000


class GpuCode(NamedTuple):
    is_ptx: bool
    arch: int
    # "a" for one architecture alone, "f" for its family, else "".
    variant: str = ""
    ptx_version: tuple[int, int] = (0, 0)

    def __str__(self) -> str:
        return f"{'compute' if self.is_ptx else 'sm'}_{self.arch}{self.variant}"


# A fat binary contains one source file's kernels, once for each target. This counts those with equal targets.
Fatbins = Counter[frozenset[GpuCode]]


def read_fatbins(read: Callable[[int, int], bytes], start: int, size: int) -> Fatbins:
    """Parse the ELF section of `size` bytes at offset `start`. Raise ValueError if it is corrupt."""
    counts: Fatbins = Counter()
    position, end, entries = start, start + size, 0
    while position + _CONTAINER.size <= end:
        magic, header_size, body_size = _CONTAINER.unpack(read(position, _CONTAINER.size))
        if magic != _MAGIC:
            # The linker pads between containers.
            window = read(position, min(4096, end - position))
            offset = window.find(_MAGIC)
            position += offset if offset > 0 else len(window) - len(_MAGIC) + 1
            continue
        entry = position + header_size
        position = entry + body_size
        if header_size < _CONTAINER.size or position > end:
            raise ValueError("its GPU code is truncated")
        targets: set[GpuCode] = set()
        while entry + _ENTRY.size <= position:
            kind, header_size, body_size, minor, major, arch, flags = _ENTRY.unpack(read(entry, _ENTRY.size))
            entries += 1
            if header_size < _ENTRY.size or entries > _MAX_ENTRIES or len(targets) + len(counts) > _MAX_KINDS:
                raise ValueError("its GPU code is malformed")
            entry += header_size + body_size
            variant = "a" if flags & _ARCHITECTURE_SPECIFIC else "f" if flags & _FAMILY_SPECIFIC else ""
            if kind == _CUBIN:
                targets.add(GpuCode(False, arch, variant))
            elif kind == _PTX:
                targets.add(GpuCode(True, arch, variant, (major, minor)))
        if targets:
            counts[frozenset(targets)] += 1
    return counts
