"""Maintains a patched copy of a directory of TensorRT headers."""

import os
from pathlib import Path
from typing import List

from ...core.errors import ProvisioningError
from ...core.files import get_temporary_path, remove_path, replace_path
from ...core.types import Diff, JsonObject
from .compiler import Compiler
from .hand_edits import reject_manual_edits
from .headers import Headers, list_files, list_headers, read_headers, write_headers
from .patch import patch_headers


def ensure_patched_copy(src: str, dest: str, compiler: Compiler, check_mode: bool) -> JsonObject:
    if not src or not dest:
        raise ProvisioningError("src or dest is empty.", "Specify a directory for each.")
    source, copy = Path(os.path.realpath(src)), Path(os.path.realpath(dest))
    originals = read_headers(source)
    if source in (copy, *copy.parents) or copy in source.parents:
        cause = f"dest ({copy}) and src ({source}) overlap, and src is never written."
        raise ProvisioningError(cause, "Specify a separate directory as dest.")
    previous = _read_copy(copy, originals)
    reject_manual_edits(source, originals)
    patch = patch_headers(source, originals, compiler)
    changed = previous != patch.headers
    if changed and not check_mode:
        _replace_copy(str(copy), patch.headers)
    diffs = _diff_copy(copy, previous, originals, patch.headers)
    return {"changed": changed, "patched": patch.classes, "silenced": patch.silenced, "diff": diffs}


def _read_copy(copy: Path, originals: Headers) -> Headers:
    remedy = "Specify a new or an empty directory as dest."
    if copy.exists() and not copy.is_dir():
        raise ProvisioningError(f"dest ({copy}) is not a directory.", remedy)
    names = list_files(copy)
    unmanaged = sorted(set(names) - set(originals) - set(list_headers(copy)))
    if unmanaged:
        cause = f"dest ({copy}) is replaced entirely, but contains {unmanaged[0]}, not a TensorRT header."
        raise ProvisioningError(cause, remedy)
    # A symlink is not a private copy, so it must compare as different.
    return {name: b"" if (copy / name).is_symlink() else (copy / name).read_bytes() for name in names}


def _replace_copy(copy: str, headers: Headers) -> None:
    temporary_path = get_temporary_path(copy)
    backup_path = temporary_path + "old"
    remove_path(temporary_path)
    try:
        write_headers(Path(temporary_path), headers)
        if os.path.exists(copy):
            remove_path(backup_path)
            os.rename(copy, backup_path)
        replace_path(temporary_path, copy)
    finally:
        if os.path.exists(backup_path) and not os.path.exists(copy):
            os.rename(backup_path, copy)
        remove_path(temporary_path)
    remove_path(backup_path)


def _diff_copy(copy: Path, previous: Headers, originals: Headers, desired: Headers) -> List[Diff]:
    """Diff `previous` against `desired`. Compare a new file with `originals`, to show only the patch."""
    diffs = []
    for name in sorted({*previous, *desired}):
        path, before, after = str(copy / name), previous.get(name, originals.get(name)), desired.get(name)
        if before is not None and after is not None and before != after:
            old_text, new_text = before.decode("utf-8", "replace"), after.decode("utf-8", "replace")
            diffs.append({"before_header": path, "after_header": path, "before": old_text, "after": new_text})
        elif after is None or name not in previous:
            diffs.append({"prepared": f"{'remove' if after is None else 'copy'} {path}"})
    return diffs
