"""The archives in collect_directory: BOARD/STUDENT/NUMBER-DATE.tar.gz, each with a manifest beside it."""

import gzip
import json
import os
import re
import shutil
import tarfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import Self, cast
from urllib.parse import quote

from filelock import FileLock

from ....module_utils.core.artifacts import hash_file
from ....module_utils.core.disks import MIB, describe_shortage
from ....module_utils.core.errors import ProvisioningError
from ....module_utils.operations.homes.packing import PackedHome
from ...core.files import write_json
from ...settings import parsing
from ...settings.settings import Settings
from ...settings.students.names import ACCOUNT_NAME
from ...store.store import Store

FORMAT = 1
ARCHIVE_SUFFIX, MANIFEST_SUFFIX = ".tar.gz", ".json"
_PARTIAL_NAME = ".partial"
_BLOCK_BYTES = 4096


@dataclass(frozen=True)
class Archive:
    path: Path
    sha256: str
    unpacked_bytes: int
    # None if the home changed while it was read.
    fingerprint: str | None

    def is_intact(self) -> bool:
        return self.path.is_file() and hash_file(str(self.path)) == self.sha256


class ArchiveDirectory:
    """One board's part of collect_directory."""

    def __init__(self, root: Path, host: str) -> None:
        self._root = root
        # A leading dot is escaped too, so that no name means a parent.
        self.path = root / re.sub(r"^\.", "%2E", quote(host, safe=""))

    @classmethod
    def from_settings(cls, settings: Settings, host: str) -> Self:
        configured = settings.get_optional("collect_directory", parsing.parse_controller_path)
        return cls(configured or Store.from_settings(settings).root.parent / "homes", host)

    def list_students(self) -> list[str]:
        return sorted({path.parent.name for path in self.path.glob(f"*/[0-9]*{MANIFEST_SUFFIX}")})

    def list_manifests(self, student: str) -> list[Path]:
        """Return the oldest first."""
        return sorted(self._get_student_directory(student).glob(f"[0-9]*{MANIFEST_SUFFIX}"), key=_get_number)

    def find_latest(self, student: str) -> Archive | None:
        return _read_manifest(manifests[-1]) if (manifests := self.list_manifests(student)) else None

    def add_archive(self, student: str, packed: PackedHome, download: Callable[[Path], None]) -> Archive:
        """Call `download` with a temporary path. Keep that file under a new name if it is what `packed` says."""
        directory = self._get_student_directory(student)
        for path in (self._root, self.path, directory):
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
        free_bytes = shutil.disk_usage(directory).free
        if cause := describe_shortage(str(self._root), free_bytes, packed["size"], f"the home of {student}"):
            raise ProvisioningError(cause, "Free some space on the controller, or change collect_directory.")
        partial_path = directory / _PARTIAL_NAME
        with FileLock(self.path / ".lock"):
            try:
                partial_path.unlink(missing_ok=True)
                download(partial_path)
                partial_path.chmod(0o600)
                unpacked_bytes = verify_archive(partial_path, packed, student)
                number = 1 + max(map(_get_number, directory.glob("[0-9]*")), default=0)
                stem = f"{number:03}-{datetime.now():%Y-%m-%d}"
                with partial_path.open("rb") as stream:
                    os.fsync(stream.fileno())
                path = partial_path.rename(directory / f"{stem}{ARCHIVE_SUFFIX}")
            finally:
                partial_path.unlink(missing_ok=True)
            archive = Archive(path, packed["sha256"], unpacked_bytes, packed["fingerprint"])
            # Last, so that an archive with a manifest is complete.
            write_json(directory / f"{stem}{MANIFEST_SUFFIX}", _serialize_archive(archive), durable=True)
        return archive

    def _get_student_directory(self, student: str) -> Path:
        # The name comes from the board.
        if not ACCOUNT_NAME.fullmatch(student):
            raise ProvisioningError(
                f"The board named the invalid account {student!r}.", "Check its /etc/passwd."
            )
        return self.path / student


def _get_number(path: Path) -> int:
    return int(re.findall(r"[0-9]+", path.name)[0])


def _serialize_archive(archive: Archive) -> dict[str, object]:
    return {
        "format": FORMAT,
        "sha256": archive.sha256,
        "unpacked": archive.unpacked_bytes,
        "fingerprint": archive.fingerprint,
    }


def _read_manifest(path: Path) -> Archive:
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT:
            cause = f"{path} was written by a newer edgelab.boards."
            raise ProvisioningError(cause, "Upgrade the collection on this controller.")
        return Archive(
            path.with_suffix(ARCHIVE_SUFFIX), stored["sha256"], stored["unpacked"], stored["fingerprint"]
        )
    except ValueError, TypeError, KeyError:
        raise ProvisioningError(f"{path} is corrupt.", "Move it away, then run again.") from None


def verify_archive(path: Path, packed: PackedHome, student: str) -> int:
    """Read the entire archive without extracting it. Return the disk space that its files take."""
    error = ProvisioningError(f"The archive of {student} arrived incomplete or corrupt.", "Run again.")
    if hash_file(str(path)) != packed["sha256"]:
        raise error
    entry_count = unpacked_bytes = 0
    try:
        with gzip.open(path) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
            for member in tar:
                name = PurePosixPath(member.name)
                if name.is_absolute() or ".." in name.parts or member.ischr() or member.isblk():
                    cause = f"The archive of {student} has the entry {member.name!r}, which is not part of a home."
                    raise ProvisioningError(cause, "Check tar on the board.")
                entry_count += 1
                # typeshed declares these offsets and sizes as bytes.
                extents = cast(list[tuple[int, int]] | None, member.sparse) or [(0, member.size)]
                unpacked_bytes += _BLOCK_BYTES + sum(size for _, size in extents)
            # gzip checks its CRC at the end of the stream.
            while stream.read(MIB):
                pass
    except tarfile.TarError, gzip.BadGzipFile, EOFError, zlib.error:
        raise error from None
    if packed["fingerprint"] is not None and entry_count != packed["entry_count"]:
        raise error
    return unpacked_bytes
