"""Small, well-formed wheels, and changed copies of real ones."""

import base64
import hashlib
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path


def make_wheel(
    output_directory: Path,
    name: str,
    version: str,
    requires: Sequence[str] = (),
    files: Mapping[str, bytes] | None = None,
    tag: str = "py3-none-any",
) -> Path:
    dist_info = f"{name}-{version}.dist-info"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    metadata += [f"Requires-Dist: {line}" for line in requires]
    members = {
        **(files or {f"{name}/__init__.py": b""}),
        f"{dist_info}/METADATA": "\n".join([*metadata, ""]).encode(),
        f"{dist_info}/WHEEL": f"Wheel-Version: 1.0\nTag: {tag}\n".encode(),
    }
    return _write_wheel(output_directory / f"{name}-{version}-{tag}.whl", members, f"{dist_info}/RECORD")


def copy_wheel_with_files(wheel: Path, output_directory: Path, files: Mapping[str, bytes]) -> Path:
    with zipfile.ZipFile(wheel) as archive:
        members = {name: archive.read(name) for name in archive.namelist() if not name.endswith("/")}
    record = next(name for name in members if name.endswith(".dist-info/RECORD"))
    del members[record]
    return _write_wheel(output_directory / wheel.name, {**members, **files}, record)


def _write_wheel(path: Path, members: Mapping[str, bytes], record: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = []
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
            lines.append(f"{name},sha256={digest},{len(content)}\n")
        archive.writestr(zipfile.ZipInfo(record), "".join([*lines, f"{record},,\n"]))
    return path
