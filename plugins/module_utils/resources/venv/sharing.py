"""Assembles a generation's files, and shares the identical ones with an earlier generation by hard links."""

import os
import stat
from typing import Callable, Dict, List, NamedTuple, Optional, Tuple

from ...core.files import remove_path
from .manifest import DIGEST_INDEX, Entry, Inspection, get_signature, hash_path, scan_tree
from .wheels import create_traversal_error

# Maps a relative path to its inode and digest, so that no file is hashed twice.
KnownDigests = Dict[str, Tuple[int, str]]
Statuses = Dict[str, os.stat_result]
# More would only wait for the interpreter's lock and the disk.
MAX_THREADS = 4


class Source(NamedTuple):
    """A wheel, or the archives of a stack."""

    key: str
    # The cached files that `unpack` reads.
    checksums: List[str]
    unpacked_bytes: int
    # Takes the root of an empty tree.
    unpack: Callable[[str], None]


class Donor(NamedTuple):
    """The intact part of an earlier generation."""

    root: str
    files: Dict[str, Entry]
    sources: Dict[str, List[str]]


def create_donor(inspection: Optional[Inspection], python_identity: List[str]) -> Donor:
    if not inspection or not inspection.manifest or inspection.manifest["python"] != python_identity:
        return Donor("", {}, {})
    root, manifest, damage = inspection.root, inspection.manifest, inspection.damage
    files = {path: entry for path, entry in manifest["files"].items() if path not in damage}
    sources = {key: paths for key, paths in manifest["sources"].items() if damage.keys().isdisjoint(paths)}
    return Donor(root, files, sources)


def _stage_source(source: Source, staging: str) -> Tuple[str, Statuses, Dict[str, str]]:
    """Unpack `source` into `staging`. Return that directory, and the status and digest of each path in it."""
    source.unpack(staging)
    statuses = scan_tree(staging)
    return (
        staging,
        statuses,
        {path: hash_path(f"{staging}/{path}", status) for path, status in statuses.items()},
    )


class TreeAssembler:
    """Never writes into an existing file of `root`, since another generation may share it."""

    def __init__(self, root: str, donor: Donor) -> None:
        self._root, self._donor = root, donor
        self._directories = {""}
        # The venv's own symlinks lead out of it, as bin/python does.
        self._symlinks = {path for path, status in scan_tree(root).items() if stat.S_ISLNK(status.st_mode)}
        self.digests: KnownDigests = {}

    def add_sources(self, sources: List[Source]) -> Dict[str, Dict[str, str]]:
        """Add the files of `sources`, of which later ones replace earlier ones. Return each one's digests by key."""
        # Imported here, since a converged board unpacks nothing.
        from concurrent.futures import ThreadPoolExecutor

        # The largest first, so that none is unpacked alone at the end.
        pending = sorted(enumerate(sources), key=lambda item: -item[1].unpacked_bytes)
        # zlib, hashlib and tar run outside the interpreter's lock.
        with ThreadPoolExecutor(min(MAX_THREADS, len(os.sched_getaffinity(0)))) as pool:
            staged = {
                index: pool.submit(_stage_source, source, f"{self._root}/.staging-{index}")
                for index, source in pending
                if source.key not in self._donor.sources
            }
        return {
            source.key: self._move_files(*staged[index].result())
            if index in staged
            else self._link_files(source)
            for index, source in enumerate(sources)
        }

    def _link_files(self, source: Source) -> Dict[str, str]:
        entries = {path: self._donor.files[path] for path in self._donor.sources[source.key]}
        for path, entry in entries.items():
            self._add_path(self._donor.root, path, entry[0], entry[DIGEST_INDEX])
        return {path: entry[DIGEST_INDEX] for path, entry in entries.items()}

    def _move_files(self, staging: str, statuses: Statuses, digests: Dict[str, str]) -> Dict[str, str]:
        # _add_path would give every directory this mode, whatever an archive has.
        may_move = all(
            stat.S_IMODE(status.st_mode) == 0o755
            for status in statuses.values()
            if stat.S_ISDIR(status.st_mode)
        )
        moved_directories = set()
        for path, status in statuses.items():
            is_directory = stat.S_ISDIR(status.st_mode)
            if path.rpartition("/")[0] not in moved_directories:
                if not (may_move and is_directory and self._is_new(path)):
                    origin = self._donor.root if self._is_shared(path, status, digests[path]) else staging
                    self._add_path(origin, path, status.st_mode, digests[path])
                    continue
                # One rename, instead of a link and an unlink for each file.
                os.rename(f"{staging}/{path}", f"{self._root}/{path}")
            if is_directory:
                moved_directories.add(path)
            else:
                self._record_file(path, status.st_mode, status.st_ino, digests[path])
        remove_path(staging)
        return digests

    def _is_new(self, path: str) -> bool:
        return path not in self._donor.files and not os.path.lexists(f"{self._root}/{path}")

    def _is_shared(self, path: str, status: os.stat_result, digest: str) -> bool:
        entry = self._donor.files.get(path)
        # Bytecode is valid only for the mtime of its module.
        field_count = 5 if path.endswith(".py") else 4
        is_same_status = entry and entry[:field_count] == get_signature(status)[:field_count]
        return bool(entry and is_same_status and entry[DIGEST_INDEX] == digest)

    def _add_path(self, origin: str, path: str, mode: int, digest: str) -> None:
        destination = f"{self._root}/{path}"
        if path in self._symlinks:
            raise create_traversal_error(path)
        if stat.S_ISDIR(mode):
            if path not in self._directories:
                os.makedirs(destination, exist_ok=True)
                self._directories.add(path)
            return
        try:
            os.link(f"{origin}/{path}", destination, follow_symlinks=False)
        except FileExistsError:
            os.unlink(destination)
            os.link(f"{origin}/{path}", destination, follow_symlinks=False)
        self._record_file(path, mode, os.lstat(destination).st_ino, digest)

    def _record_file(self, path: str, mode: int, inode: int, digest: str) -> None:
        if stat.S_ISLNK(mode):
            self._symlinks.add(path)
        self.digests[path] = (inode, digest)
