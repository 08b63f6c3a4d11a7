"""A generation's manifest: the signature and digest of each of its files, which show any later damage."""

import contextlib
import hashlib
import json
import os
import stat
from typing import Any, Dict, List, NamedTuple, Optional

from ...core.artifacts import hash_file
from ...core.files import get_temporary_path, read_text, write_text
from ...core.types import TypedDict
from .access import read_acl
from .types import ImportReport

FORMAT = 1
MANIFEST_NAME = ".edgelab-manifest.json"
# Mode, owner, group, size, mtime, ctime and digest.
Entry = List[Any]
CTIME_INDEX, DIGEST_INDEX = 5, 6


class Manifest(TypedDict):
    format: int
    python: List[str]
    # By path relative to the generation.
    files: Dict[str, Entry]
    # The paths of each wheel or set of archives whose files the generation has unchanged.
    sources: Dict[str, List[str]]
    imports: Optional[ImportReport]


class Inspection(NamedTuple):
    root: str
    # None if it is missing or corrupt.
    manifest: Optional[Manifest]
    # Maps a relative path to "added", "changed" or "deleted".
    damage: Dict[str, str]
    # `refresh_manifest` is due: it was interrupted, or a file with a new ctime is hashed in every inspection.
    is_stale: bool = False


def scan_tree(root: str) -> Dict[str, os.stat_result]:
    """Return the status of everything in `root` by relative path, with each directory before its entries."""
    if not os.path.isdir(root):
        return {}
    statuses, pending = {"": os.stat(root)}, [""]
    while pending:
        prefix = pending.pop()
        # With a descriptor, the kernel does not resolve the whole path for each file.
        directory = os.open(f"{root}/{prefix}", os.O_RDONLY | os.O_DIRECTORY)
        try:
            for name in os.listdir(directory):
                # The manifest, and the temporary file that replaces it.
                if prefix or MANIFEST_NAME not in name:
                    status = statuses[prefix + name] = os.lstat(name, dir_fd=directory)
                    if stat.S_ISDIR(status.st_mode):
                        pending.append(f"{prefix}{name}/")
        finally:
            os.close(directory)
    return statuses


def get_signature(status: os.stat_result) -> List[int]:
    # A directory's size and mtime follow its entries, which have their own signatures.
    size, mtime = (status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else (0, 0)
    return [status.st_mode, status.st_uid, status.st_gid, size, mtime]


def hash_path(path: str, status: os.stat_result) -> str:
    """Digest the content and the ACL of `path`."""
    if stat.S_ISLNK(status.st_mode):
        return hashlib.sha256(os.fsencode(os.readlink(path))).hexdigest()[:32]
    content_digest = hash_file(path)[:32] if stat.S_ISREG(status.st_mode) else ""
    return content_digest + read_acl(path).hex()


def create_entry(status: os.stat_result, digest: str) -> Entry:
    return [*get_signature(status), status.st_ctime_ns, digest]


def load_manifest(root: str) -> Optional[Manifest]:
    with contextlib.suppress(ValueError, KeyError, TypeError):
        manifest: Manifest = json.loads(read_text(f"{root}/{MANIFEST_NAME}") or "")
        if manifest["format"] == FORMAT:
            return manifest
    return None


def save_manifest(root: str, manifest: Manifest) -> None:
    write_text(f"{root}/{MANIFEST_NAME}", json.dumps(manifest, separators=(",", ":")))


def inspect_generation(root: str, by_content: bool) -> Inspection:
    """Compare `root` with its manifest. Unless `by_content`, hash only the files whose ctime has changed.

    A new ctime alone is no damage: generations share files, and each new or deleted hard link changes it.
    """
    manifest = load_manifest(root)
    if not manifest:
        return Inspection(root, None, {MANIFEST_NAME if os.path.isdir(root) else "": "deleted"})
    statuses, is_stale = scan_tree(root), os.path.lexists(get_temporary_path(f"{root}/{MANIFEST_NAME}"))
    damage = dict.fromkeys(manifest["files"].keys() - statuses.keys(), "deleted")
    for path, status in statuses.items():
        entry = manifest["files"].get(path)
        if entry is None:
            damage[path] = "added"
        elif entry[:CTIME_INDEX] != get_signature(status):
            damage[path] = "changed"
        elif by_content or entry[CTIME_INDEX] != status.st_ctime_ns:
            if hash_path(f"{root}/{path}", status) != entry[DIGEST_INDEX]:
                damage[path] = "changed"
            # Saving the manifest changes the root's ctime.
            is_stale |= bool(path) and entry[CTIME_INDEX] != status.st_ctime_ns
    return Inspection(root, manifest, damage, is_stale)


def refresh_manifest(inspection: Inspection) -> None:
    """Save the present ctime of each file that `inspection` found intact."""
    root, manifest, damage, _ = inspection
    if not manifest:
        return
    # On a full disk the manifest stays as it is, which only makes the next inspection slower.
    with contextlib.suppress(OSError):
        for path, status in scan_tree(root).items():
            if path in manifest["files"] and path not in damage:
                manifest["files"][path][CTIME_INDEX] = status.st_ctime_ns
        if os.path.isdir(root):
            save_manifest(root, manifest)
