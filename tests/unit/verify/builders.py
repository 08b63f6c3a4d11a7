"""Creates small ELF files, fat binaries and wheels for any board."""

import base64
import hashlib
import re
import struct
import zipfile

from ansible_collections.edgelab.boards.plugins.plugin_utils.verification.target import Target

SYSTEM = frozenset({"libstdc++.so.6", "libgcc_s.so.1", "libz.so.1", "libgomp.so.1"})
CUDA_10 = {"libcuda.so.1", "libcudart.so.10.2", "libcublas.so.10", "libcudnn.so.8", "libnvinfer.so.8"}
CUDA_12 = {
    *("libcuda.so.1", "libcudart.so.12", "libcublas.so.12", "libcublasLt.so.12", "libcufft.so.11"),
    *("libcurand.so.10", "libcusolver.so.11", "libcusparse.so.12", "libnvrtc.so.12"),
    *("libcudnn.so.9", "libnvinfer.so.10"),
}
NANO = Target("aarch64", "3.6", "2.27", "3.4.25", "1.3.11", "53", "10.2", "8.2.1", "8.2.1", SYSTEM | CUDA_10)
ORIN = Target(
    "aarch64", "3.10", "2.35", "3.4.30", "1.3.13", "87", "12.6", "9.3.0", "10.3.0", SYSTEM | CUDA_12
)
RK3399 = Target("aarch64", "3.8", "2.31", "3.4.28", "1.3.12", "", "", "", "", SYSTEM)

MACHINES = {"aarch64": (183, 64), "x86_64": (62, 64), "arm": (40, 32), "ilp32": (183, 32), "cuda": (190, 64)}


def create_fatbin(*targets, ptx_version=(6, 5)):
    entries = b""
    for target in targets:
        kind, arch, variant = re.fullmatch(r"(sm|compute)_(\d+)([af]?)", target).groups()
        flags = {"": 0, "a": 1 << 20, "f": 1 << 21}[variant]
        fields = (2 if kind == "sm" else 1, 257, 64, 8, *ptx_version[::-1], int(arch), flags)
        entries += struct.pack("<HHIQ8xHHI8xQ16x", *fields) + b"payload!"
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries


def create_elf(
    machine="aarch64", *, module="", needed=(), versions=(), runpath="", gpu=b"", flags=0, data=b""
):
    """Create a shared object. `versions` are (library, version) pairs; `module` adds a PyInit function."""
    machine_id, bits = MACHINES[machine]
    address_format = "Q" if bits == 64 else "I"
    strings = bytearray(b"\0.nv_fatbin\0")

    def add_string(text):
        strings.extend(text.encode() + b"\0")
        return len(strings) - len(text.encode()) - 1

    add_string(f"PyInit_{module}")
    entries = [(1, add_string(name)) for name in needed] + ([(29, add_string(runpath))] if runpath else [])
    verneed = b""
    for index, (library, version) in enumerate(versions, 1):
        verneed += struct.pack("<HHIII", 1, 1, add_string(library), 16, 32 * (index < len(versions)))
        verneed += struct.pack("<IHHII", 0, 0, 2, add_string(version), 0)
    strings_offset = 256
    verneed_offset = strings_offset + len(strings)
    entries += [
        (5, strings_offset),
        (10, len(strings)),
        *([(0x6FFFFFFE, verneed_offset)] if verneed else []),
        (0, 0),
    ]
    dynamic = b"".join(struct.pack(f"<2{address_format}", *entry) for entry in entries)
    dynamic_offset = verneed_offset + len(verneed)
    gpu_offset = dynamic_offset + len(dynamic)
    end = gpu_offset + len(gpu) + len(data)

    def pack_segment(kind, offset, size):
        if bits == 64:
            return struct.pack("<II6Q", kind, 4, offset, offset, offset, size, size, 1)
        return struct.pack("<8I", kind, offset, offset, offset, size, size, 4, 1)

    def pack_section(name, kind, offset, size):
        return struct.pack(
            f"<II4{address_format}II2{address_format}", name, kind, 0, 0, offset, size, 0, 0, 1, 0
        )

    sections = [
        pack_section(0, 0, 0, 0),
        pack_section(0, 3, strings_offset, len(strings)),
        pack_section(1, 1, gpu_offset, len(gpu)),
    ]
    segments = [pack_segment(1, 0, end), pack_segment(2, dynamic_offset, len(dynamic))]
    size = 64 if bits == 64 else 52
    tables = (len(segments[0]), len(segments), len(sections[0]), len(sections), 1)
    header = b"\x7fELF" + bytes([bits // 32, 1, 1]).ljust(12, b"\0")
    header += struct.pack(f"<HHI3{address_format}I6H", 3, machine_id, 1, 0, size, end, flags, size, *tables)
    start = (header + b"".join(segments)).ljust(strings_offset, b"\0")
    return start + strings + verneed + dynamic + gpu + data + b"".join(sections)


def format_record_line(name, data):
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
    return f"{name},sha256={digest},{len(data)}\n"


def create_wheel(
    directory, files, *, name="demo", tag="cp36-cp36m-linux_aarch64", inner=None, metadata="", overrides=None
):
    """Create a wheel in `directory`. `overrides` replaces members after RECORD is written; None deletes one."""
    info = f"{name}-1.0.dist-info"
    members = {
        **files,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{metadata}\n".encode(),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nTag: {inner or tag}\n".encode(),
    }
    record = "".join(format_record_line(*member) for member in members.items()) + f"{info}/RECORD,,\n"
    members |= {f"{info}/RECORD": record.encode(), **(overrides or {})}
    path = directory / f"{name}-1.0-{tag}.whl"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, data in members.items():
            if data is not None:
                archive.writestr(member, data)
    return path


def get_failed_checks(result):
    return {finding.check for finding in result.errors}


def join_messages(findings):
    return " ".join(finding.message for finding in findings)
