"""Verifies and adopts a generation of release 0.1.0, whose record has a fingerprint instead of a manifest."""

import os
import re
from typing import Dict, List, Optional

from ...core.artifacts import hash_file
from ...core.commands import run_command
from ...core.records import compute_digest
from .generation import create_manifest, get_site_packages, install_startup_hook
from .manifest import Inspection, save_manifest, scan_tree
from .types import Generation, VenvDesiredState

# That release recorded nothing about bytecode, so each file is loaded, and compiled again if that fails.
_REPAIR_BYTECODE = """
import compileall, glob, importlib.util, marshal, os, sys
for path in glob.iglob(sys.argv[1] + "/**/__pycache__/*.pyc", recursive=True):
    if os.path.realpath(path) == path:
        try:
            with open(path, "rb") as stream:
                marshal.loads(stream.read()[12 if sys.version_info < (3, 7) else 16:])
            os.chmod(path, 0o644)
            os.chmod(os.path.dirname(path), 0o755)
        except Exception:
            os.unlink(path)
            module = os.path.basename(path).partition(".")[0]
            compileall.compile_file(os.path.dirname(os.path.dirname(path)) + "/" + module + ".py", quiet=2)
"""


def inspect_legacy_generation(generation: Generation, python_version: str, by_content: bool) -> Inspection:
    """Every file of a top-level package or directory whose digest differs counts as damaged."""
    root = generation["root"]
    differences = (
        generation["fingerprint"].items() ^ _compute_fingerprint(root, python_version, False).items()
    )
    if by_content:
        differences |= generation["hashes"].items() ^ _compute_fingerprint(root, python_version, True).items()
    groups, damage = {name for name, _ in differences}, {}
    for path in scan_tree(root) if groups else ():
        group = re.sub(r"[-/].*", "", path.rpartition("/site-packages/")[2])
        if group in groups:
            damage[path] = "changed" if group in generation["fingerprint"] else "added"
    return Inspection(root, None, damage or dict.fromkeys(groups, "deleted"))


def adopt_legacy_generation(root: str, desired_state: VenvDesiredState) -> None:
    """Add the startup hook and a manifest to `root`. If this is interrupted, the next run rebuilds the venv."""
    packages = get_site_packages(os.path.realpath(root), desired_state["python_version"])
    run_command([desired_state["python"], "-IBc", _REPAIR_BYTECODE, packages], timeout=3600)
    install_startup_hook(packages, desired_state["python"])
    save_manifest(root, create_manifest(root, desired_state, {}, {}))
    os.sync()


def _compute_fingerprint(root: str, python_version: str, by_content: bool) -> Dict[str, str]:
    """Digest each top-level package or directory: its file names, with sizes and times or `by_content`."""
    packages = get_site_packages(root, python_version)
    signatures: Dict[str, List[object]] = {}

    def scan_directory(directory: str, group: Optional[str]) -> None:
        for entry in sorted(os.scandir(directory), key=lambda entry: entry.name):
            if entry.name == "__pycache__":
                continue
            name = group or re.sub(r"-.*", "", entry.name)
            status, entries = entry.stat(follow_symlinks=False), signatures.setdefault(name, [])
            if entry.is_dir(follow_symlinks=False):
                entries.append((entry.name, status.st_mode, status.st_uid))
                scan_directory(entry.path, None if entry.path == packages else name)
            elif by_content:
                entries.append((entry.name, _hash_content(entry.path)))
            else:
                entries.append((entry.name, status.st_size, status.st_mtime_ns, status.st_ctime_ns))

    if os.path.isdir(root):
        scan_directory(root, None)
    return {name: compute_digest(entries)[:16] for name, entries in signatures.items()}


def _hash_content(path: str) -> str:
    return os.readlink(path) if os.path.islink(path) else hash_file(path)
