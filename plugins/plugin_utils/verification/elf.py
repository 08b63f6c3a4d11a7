"""Parses the parts of an ELF file that the dynamic loader uses, in small reads whatever sizes it declares."""

# Not pyelftools 0.33, which finds symbol versions only through section headers. For onnxruntime's library with
# those stripped, it reports none of the 20 versions that the loader requires, so a wheel for a newer glibc
# would pass. It also took 260 ms for CPython's 76 extension modules, against 8 ms here.

import struct
from collections import Counter
from dataclasses import dataclass, field
from posixpath import basename
from typing import IO

from .fatbin import Fatbins, read_fatbins

MAGIC = b"\x7fELF"

# Keyed by e_machine and word size. Code for other machines, such as GPUs and DSPs, is data to the CPU.
_CPUS = {
    (3, 32): "i686",
    (8, 32): "mips",
    (8, 64): "mips64",
    (20, 32): "ppc",
    (21, 64): "ppc64",
    (22, 64): "s390x",
    (40, 32): "armv7l",
    (62, 32): "x32",
    (62, 64): "x86_64",
    (183, 32): "aarch64_ilp32",
    (183, 64): "aarch64",
    (243, 64): "riscv64",
    (258, 64): "loongarch64",
}
# File header after e_ident, segment (type, offset, address, file size), section (name, type, offset, size),
# and dynamic entry.
_LAYOUTS = {
    32: ("HH8xIII2xHHHHH", "III4xI", "II8xII", "iI"),
    64: ("HH12xQQI2xHHHHH", "I4xQQ8xQ", "II16xQQ", "qQ"),
}
_ET_EXEC, _ET_DYN = 2, 3
_PT_LOAD, _PT_DYNAMIC = 1, 2
_SHT_NOBITS = 8
_DT_NEEDED, _DT_STRTAB, _DT_STRSZ, _DT_SONAME, _DT_RPATH, _DT_RUNPATH = 1, 5, 10, 14, 15, 29
_DT_VERNEED = 0x6FFFFFFE
_VER_FLG_WEAK = 2
_EF_ARM_ABI_FLOAT_SOFT = 0x200
_MAX_ENTRIES = 1024
_CHUNK_BYTES = 1 << 20


@dataclass(eq=False)
class Binary:
    path: str
    size: int
    # The CPU architecture, or "" for an accelerator's code.
    arch: str = ""
    is_extension: bool = False
    calls_tensorrt: bool = False
    soname: str = ""
    needed: list[str] = field(default_factory=list)
    search_path: list[str] = field(default_factory=list)
    # Pairs such as ("libc.so.6", "GLIBC_2.17").
    symbol_versions: list[tuple[str, str]] = field(default_factory=list)
    fatbins: Fatbins = field(default_factory=Counter)

    @property
    def module(self) -> str:
        """The path without the suffixes that Python's importer tries."""
        directory, slash, name = self.path.rpartition("/")
        return directory + slash + name.partition(".")[0]


def read_binary(file: IO[bytes], path: str) -> Binary:
    """Raise ValueError if `file` is corrupt."""
    return _ElfReader(file).read_binary(path)


class _ElfReader:
    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.size = file.seek(0, 2)
        elf_class, encoding = self.read(4, 2)
        if elf_class not in (1, 2) or encoding not in (1, 2):
            raise ValueError("its header is malformed")
        self.bits = 32 * elf_class
        self.byte_order = "<" if encoding == 1 else ">"
        self.header, self.segment, self.section, self.dynamic = _LAYOUTS[self.bits]

    def read(self, offset: int, size: int) -> bytes:
        if offset + size > self.size:
            raise ValueError("it is truncated")
        self.file.seek(offset)
        return self.file.read(size)

    def unpack(self, layout: str, offset: int) -> tuple[int, ...]:
        layout = self.byte_order + layout
        return struct.unpack(layout, self.read(offset, struct.calcsize(layout)))

    def read_string(self, offset: int, max_bytes: int = 255) -> str:
        text = self.read(offset, max(1, min(max_bytes, self.size - offset)))
        return text.partition(b"\0")[0].decode(errors="replace")

    def read_binary(self, path: str) -> Binary:
        kind, machine, phoff, shoff, flags, phsize, phnum, shsize, shnum, names = self.unpack(self.header, 16)
        binary = Binary(path, self.size, _CPUS.get((machine, self.bits), ""))
        if binary.arch == "armv7l" and flags & _EF_ARM_ABI_FLOAT_SOFT:
            binary.arch = "soft-float ARM"
        if binary.arch and self.byte_order == ">":
            binary.arch = f"big-endian {binary.arch}"
        if not binary.arch or kind not in (_ET_EXEC, _ET_DYN):
            return binary
        self.read_dynamic(binary, [self.unpack(self.segment, phoff + i * phsize) for i in range(phnum)])
        # The loader ignores section headers, so they may be stripped.
        if names < shnum and shoff + shnum * shsize <= self.size:
            sections = [self.unpack(self.section, shoff + i * shsize) for i in range(shnum)]
            for name, kind, offset, size in sections:
                name += sections[names][2]
                if kind != _SHT_NOBITS and name < self.size and self.read_string(name) == ".nv_fatbin":
                    binary.fatbins = read_fatbins(self.read, offset, size)
                    break
        return binary

    def read_dynamic(self, binary: Binary, segments: list[tuple[int, ...]]) -> None:
        def to_file_offset(virtual_address: int) -> int:
            for kind, offset, address, size in segments:
                if kind == _PT_LOAD and address <= virtual_address < address + size:
                    return offset + virtual_address - address
            raise ValueError("its dynamic section points outside the file")

        if any(kind == _PT_LOAD and size and offset + size > self.size for kind, offset, _, size in segments):
            raise ValueError("it is truncated")
        start, size = next(((s[1], s[3]) for s in segments if s[0] == _PT_DYNAMIC), (0, 0))
        step = self.bits // 4
        entries = []
        for offset in range(start, start + min(size, _MAX_ENTRIES * step), step):
            tag, value = self.unpack(self.dynamic, offset)
            if tag == 0:
                break
            entries.append((tag, value))
        values = dict(entries)
        if _DT_STRTAB not in values:
            return
        strtab = to_file_offset(values[_DT_STRTAB])
        binary.needed = [self.read_string(strtab + value) for tag, value in entries if tag == _DT_NEEDED]
        if _DT_SONAME in values:
            binary.soname = self.read_string(strtab + values[_DT_SONAME])
        search_path = values.get(_DT_RUNPATH, values.get(_DT_RPATH))
        if search_path is not None:
            binary.search_path = self.read_string(strtab + search_path, 8192).split(":")
        if _DT_VERNEED in values:
            binary.symbol_versions = self.read_versions(to_file_offset(values[_DT_VERNEED]), strtab)
        if binary.path.endswith(".so"):
            entry_point = f"PyInit_{basename(binary.module)}\0".encode(errors="replace")
            binary.is_extension = self.contains_bytes(entry_point, strtab, strtab + values.get(_DT_STRSZ, 0))

    def read_versions(self, offset: int, strtab: int) -> list[tuple[str, str]]:
        versions, entry_count = [], 0
        while True:
            count, library, first, next_offset = self.unpack("2xHIII", offset)
            entry_count += count + 1
            if entry_count > _MAX_ENTRIES:
                raise ValueError("its symbol versions are malformed")
            position = offset + first
            for _ in range(count):
                flags, name, step = self.unpack("4xH2xII", position)
                if not flags & _VER_FLG_WEAK:
                    versions.append((self.read_string(strtab + library), self.read_string(strtab + name)))
                position += step
            if not next_offset:
                return versions
            offset += next_offset

    def contains_bytes(self, needle: bytes, start: int, end: int) -> bool:
        return any(
            needle in self.read(offset, min(_CHUNK_BYTES + len(needle), end - offset))
            for offset in range(start, end, _CHUNK_BYTES)
        )
