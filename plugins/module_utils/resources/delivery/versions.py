"""Creates one version of a tree, with a manifest beside it. Files with equal content are hard links."""

import errno
import os
import shutil
from typing import Dict

from ...core.errors import ProvisioningError
from ..venv import manifest
from ..venv.access import read_acl
from .types import DIGEST_LENGTH, TreeIndex


def create_changed_error(name: str) -> ProvisioningError:
    return ProvisioningError(f"{name} changed on the board meanwhile.", "Run again.")


def create_directories(target: str, index: TreeIndex) -> None:
    os.makedirs(os.path.dirname(target))
    for directory in index["directories"]:
        os.mkdir(f"{target}/{directory}")


def list_files(target: str, index: TreeIndex) -> Dict[str, str]:
    """Return each file's blob id by its absolute path."""
    return {f"{target}/{path}" if path else target: blob_id for path, blob_id, _ in index["files"]}


def link_files(name: str, files: Dict[str, str], blobs: Dict[str, str]) -> None:
    """Create `files` as hard links to `blobs`, which has a path for each blob id."""
    for path, blob_id in files.items():
        if blob_id not in blobs:
            raise create_changed_error(name)
        try:
            os.link(blobs[blob_id], path)
        except OSError as error:
            if error.errno != errno.EMLINK:
                raise
            blobs[blob_id] = shutil.copy(blobs[blob_id], path)


def write_manifest(root: str, files: Dict[str, str]) -> None:
    entries = {}
    for relative, status in manifest.scan_tree(root).items():
        path = f"{root}/{relative}"
        digest = files.get(path, "")[:DIGEST_LENGTH] + read_acl(path).hex()
        entries[relative] = manifest.create_entry(status, digest)
    manifest.save_manifest(
        root, manifest.Manifest(format=manifest.FORMAT, python=[], files=entries, sources={}, imports=None)
    )
