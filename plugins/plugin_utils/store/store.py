"""The controller's directory of verified files. docs/formats.md describes its format."""

import contextlib
import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TypedDict

from filelock import FileLock, Timeout
from platformdirs import user_data_path

from ...module_utils.core.disks import format_size
from ...module_utils.core.errors import ProvisioningError
from ...module_utils.core.records import compute_digest
from ...module_utils.core.types import FileReference, JsonObject
from ..core.redaction import redact_urls
from ..settings import parsing
from ..settings.settings import Settings
from ..state.run import compute_once_per_run
from .active_runs import delete_killed_run_directories, get_run_id, read_run_marker, write_run_marker
from .errors import ChecksumMismatchError, StoreOfflineError

FORMAT = 1
# One retry replaces one corrupt entry. More of them suggest a failing disk, which the admin must know of.
MAX_CORRUPTION_RETRIES = 3
MANIFEST = "manifest.json"
# Optional in an entry.
MANIFEST_CHECKSUM = "manifest.sha256"
BUILD_LOG = "build.log"
KEY_GLOB = "[0-9a-f]" * 64
KEY_PATTERN = re.compile(r"[0-9a-f]{64}")
_NETWORK_KIND_DESCRIPTIONS = {
    "lock": "the Python dependencies of this set of stacks and packages",
    "interpreter": "the private Python",
    "pin": "the commit of a source",
    "toolchain": "a build's tools",
    "deb": "a Debian package",
}


class CorruptEntryError(ProvisioningError):
    """A file that a plan references is no longer in the store. Planning again restores it, if possible."""


class FileDigest(TypedDict):
    sha256: str
    size: int


class Manifest(TypedDict):
    format: int
    kind: str
    files: dict[str, FileDigest]
    details: JsonObject
    created: str


# Writes and verifies an entry's files in a staging directory, and returns the entry's details.
type CreateFiles = Callable[[Path], Mapping[str, object]]


@dataclass(frozen=True)
class Entry:
    key: str
    kind: str
    files: dict[str, FileDigest]
    # The schema depends on `kind`.
    details: JsonObject
    created: str

    def get_reference(self, name: str) -> FileReference:
        return {"key": self.key, "name": name, **self.files[name]}


def compute_entry_key(kind: str, identity: object) -> str:
    return compute_digest([kind, identity])


@dataclass(eq=False)
class Store:
    root: Path
    offline: bool = False
    mirrors: dict[str, str] = field(default_factory=dict)
    # Whether reading an entry must first announce this run to any that prunes.
    must_register_run: bool = False

    @classmethod
    def from_settings(cls, settings: Settings) -> Store:
        root = settings.get_optional("boards_store", parsing.parse_controller_path)
        return cls(
            root or user_data_path("edgelab-boards") / "store",
            settings.get("boards_offline", parsing.parse_boolean),
            settings.get("boards_mirrors", parsing.parse_mirrors),
            must_register_run=True,
        )

    @property
    def state(self) -> list[object]:
        """A part of `compute_once_per_run` keys, which changes when an entry is quarantined."""
        quarantine = self.root / "damaged"
        return [str(self.root), quarantine.exists() and quarantine.stat().st_mtime_ns]

    def require_online(self, missing: str) -> None:
        if self.offline:
            raise StoreOfflineError(
                f"The store is missing {missing}, and boards_offline is true.",
                "Make a bundle for this inventory where there is a network, and import it.",
            )

    def create_write_error(self, error: OSError) -> ProvisioningError:
        return ProvisioningError(
            f"The store {self.root} cannot be written: {error.strerror or error}.",
            "Free some space there, or set boards_store to another directory.",
        )

    def get_entry_directory(self, key: str) -> Path:
        # A key can come from a board's record.
        if not KEY_PATTERN.fullmatch(key):
            raise ProvisioningError(f"{key!r} is not a key of the store.", "Check the board's records.")
        return self.root / "entries" / key

    def get(self, key: str) -> Entry | None:
        """Return the entry `key`, or None if it is missing or damaged."""
        self.register_run()
        entry, damage = self.inspect_entry(key)
        if damage:
            self.quarantine_entry(key)
        return None if damage else entry

    def inspect_entry(self, key: str) -> tuple[Entry | None, str]:
        """Return the entry `key` if its manifest is readable, and what damage shows without reading its files."""
        directory = self.get_entry_directory(key)
        # Checked first, since another process may move a complete entry here at any time.
        if not directory.is_dir():
            return None, ""
        try:
            manifest = _read_manifest(directory / MANIFEST)
            entry = Entry(key, manifest["kind"], manifest["files"], manifest["details"], manifest["created"])
            for name, digest in entry.files.items():
                if (directory / name).stat().st_size != digest["size"]:
                    return entry, f"{name} has the wrong size"
        except FileNotFoundError as error:
            return None, f"{Path(error.filename).name} is missing" if directory.is_dir() else ""
        except ValueError, KeyError, TypeError, AttributeError:
            return None, f"{MANIFEST} is corrupt"
        return entry, ""

    def register_run(self) -> None:
        """Prevent pruning until this run ends. Once per run, delete the temporary files of killed runs."""
        if not (self.must_register_run and self.root.is_dir()):
            return
        self.must_register_run = False
        # A read-only store is usable, and a later write reports a full one.
        with contextlib.suppress(OSError):
            if self._run_marker.exists():
                self._run_marker.touch()
                return
            delete_killed_run_directories()
            with self.lock_pruning():
                write_run_marker(self._run_marker)
            self.delete_stale_staging_directories()

    def unregister_run(self) -> None:
        with contextlib.suppress(OSError):
            self._run_marker.unlink()

    @property
    def _run_marker(self) -> Path:
        return self.root / "drafts" / f"run-{get_run_id()}"

    @contextlib.contextmanager
    def lock_pruning(self) -> Iterator[list[str]]:
        """Delay any run that starts. Yield a description of each other run that is using the store."""
        with FileLock(self.root / "drafts" / "prune.lock"):
            others = []
            for path in set(self.root.glob("drafts/run-*")) - {self._run_marker}:
                if (marker := read_run_marker(path)) and marker["is_active"]:
                    others.append(f"process {marker['pid']} on {marker['node']}")
                elif marker:
                    path.unlink(missing_ok=True)
            yield sorted(others)

    def ensure_entry(self, kind: str, identity: object, create_files: CreateFiles) -> Entry:
        """Return the entry for `kind` and `identity`, calling `create_files` if it is missing."""
        key = compute_entry_key(kind, identity)
        if entry := self.get(key):
            return entry
        if kind in _NETWORK_KIND_DESCRIPTIONS:
            self.require_online(_NETWORK_KIND_DESCRIPTIONS[kind])
        try:
            with self.create_staging_directory(key) as staging_directory:
                return self.get(key) or self._add_entry(key, kind, staging_directory, create_files)
        except OSError as error:
            raise self.create_write_error(error) from None

    @contextlib.contextmanager
    def create_staging_directory(self, key: str) -> Iterator[Path]:
        """Yield an empty directory under a lock, by which a later run tells whether it is abandoned."""
        staging_directory = self.root / "drafts" / key
        staging_directory.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{staging_directory}.lock"):
            shutil.rmtree(staging_directory, ignore_errors=True)
            staging_directory.mkdir()
            try:
                yield staging_directory
            finally:
                shutil.rmtree(staging_directory, ignore_errors=True)

    def _add_entry(self, key: str, kind: str, staging_directory: Path, create_files: CreateFiles) -> Entry:
        details = redact_urls(dict(create_files(staging_directory)))
        files = {path.name: compute_file_digest(path) for path in sorted(staging_directory.iterdir())}
        created = datetime.now(UTC).isoformat(timespec="seconds")
        manifest = Manifest(format=FORMAT, kind=kind, files=files, details=details, created=created)
        (staging_directory / MANIFEST).write_text(json.dumps(manifest, indent=1))
        write_manifest_checksum(staging_directory)
        for path in staging_directory.iterdir():
            with path.open("rb") as stream:
                os.fsync(stream.fileno())
        self.get_entry_directory(key).parent.mkdir(exist_ok=True)
        self.quarantine_entry(key)
        staging_directory.rename(self.get_entry_directory(key))
        return Entry(key, kind, files, details, created)

    def get_verified_path(self, reference: FileReference) -> Path:
        """Return the path of `reference`, after verifying its checksum once per run."""
        entry, name = self.get(reference["key"]), reference["name"]
        if not entry or name not in entry.files or entry.files[name]["sha256"] != reference["sha256"]:
            remedy = "List its stack in boards_stacks, so that it is fetched again."
            raise CorruptEntryError(f"The store has no {name}.", remedy)
        path = self.get_entry_directory(entry.key) / name
        with contextlib.suppress(FileNotFoundError):
            if compute_file_sha256(path) == reference["sha256"]:
                return path
        self.quarantine_entry(entry.key)
        raise CorruptEntryError(
            f"The store's copy of {path.name} was corrupt, and has been moved to {self.root / 'damaged'}.",
            "Run again to replace it, and check the controller's disk.",
        )

    def quarantine_entry(self, key: str) -> None:
        if not self.get_entry_directory(key).exists():
            return
        destination = self.root / "damaged" / key
        try:
            destination.parent.mkdir(exist_ok=True)
            shutil.rmtree(destination, ignore_errors=True)
            self.get_entry_directory(key).rename(destination)
        except FileNotFoundError:
            pass  # another process moved it first
        except OSError as error:
            raise self.create_write_error(error) from None

    def list_keys(self) -> list[str]:
        return sorted(path.name for path in self.root.glob("entries/" + KEY_GLOB))

    def list_entries(self) -> list[Entry]:
        return [entry for key in self.list_keys() if (entry := self.get(key))]

    def delete_entry(self, key: str) -> None:
        # One rename, so that no run ever sees a partial entry.
        self.quarantine_entry(key)
        shutil.rmtree(self.root / "damaged" / key, ignore_errors=True)

    def delete_stale_staging_directories(self) -> None:
        for staging_directory in self.root.glob("drafts/" + KEY_GLOB):
            with contextlib.suppress(Timeout), FileLock(f"{staging_directory}.lock", timeout=0):
                shutil.rmtree(staging_directory, ignore_errors=True)


def retry_on_corruption[T](operation: Callable[[], T]) -> T:
    """Call `operation`; retry up to MAX_CORRUPTION_RETRIES times on CorruptEntryError."""
    for _ in range(MAX_CORRUPTION_RETRIES):
        with contextlib.suppress(CorruptEntryError):
            return operation()
    return operation()


def write_manifest_checksum(directory: Path) -> None:
    checksum = hashlib.sha256((directory / MANIFEST).read_bytes()).hexdigest()
    (directory / MANIFEST_CHECKSUM).write_text(checksum)


def _read_manifest(path: Path) -> Manifest:
    content = path.read_bytes()
    with contextlib.suppress(FileNotFoundError):
        if path.with_name(MANIFEST_CHECKSUM).read_text() != hashlib.sha256(content).hexdigest():
            raise ValueError("The manifest has the wrong checksum.")
    manifest: Manifest = json.loads(content)
    if manifest["format"] > FORMAT:
        raise ProvisioningError(f"{path} was written by a newer edgelab.boards.", "Upgrade the collection.")
    return manifest


def compute_file_sha256(path: Path) -> str:
    """Hash `path` once per run for all boards, and again only if the file changes."""

    def hash_file() -> str:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    stat = path.stat()
    cache_key = ["sha256", stat.st_dev, stat.st_ino, stat.st_size, stat.st_ctime_ns]
    return compute_once_per_run(cache_key, hash_file)


def compute_file_digest(path: Path) -> FileDigest:
    return FileDigest(sha256=compute_file_sha256(path), size=path.stat().st_size)


def require_checksum(path: Path, sha256: str | None, origin: str) -> None:
    if sha256 and compute_file_sha256(path) != sha256:
        raise ChecksumMismatchError(
            f"{path.name} from {origin} has the checksum {compute_file_sha256(path)}, not {sha256}.",
            "Check the address and the checksum: a login page or a changed file looks like this.",
        )


def require_free_space(description: str, size: int, directory: Path) -> None:
    if size > (free := shutil.disk_usage(directory).free):
        raise ProvisioningError(
            f"{description} requires {format_size(size)}, and the store's disk has {format_size(free)} free.",
            "Free some space there, or set boards_store to another directory.",
        )
