"""Checks that every user can traverse the directories that lead to the shared venv and its Python."""

import contextlib
import os
import stat
import struct
from functools import partial
from typing import Dict, List

from ...core import paths
from ...core.errors import ProvisioningError
from ..base import Step

_ACL_ATTRIBUTE = "system.posix_acl_access"


def read_acl(path: str) -> bytes:
    try:
        return os.getxattr(path, _ACL_ATTRIBUTE)
    except OSError:
        return b""


def list_ancestors(path: str) -> List[str]:
    parent = os.path.dirname(path)
    return [parent, *list_ancestors(parent)] if parent != path else []


def find_blocked_paths(python: str) -> Dict[str, bool]:
    """Map each path that locks users out to whether the collection created it."""
    managed_roots = tuple(os.path.realpath(path) + "/" for path in (paths.HOME, paths.GENERATIONS))
    targets = [paths.GENERATIONS, os.path.realpath(paths.GENERATIONS), python, os.path.realpath(python)]
    blocked = {}
    for path in sorted({path for target in targets for path in (target, *list_ancestors(target))}):
        if os.path.exists(path):
            mode, is_managed = os.stat(path).st_mode, (os.path.realpath(path) + "/").startswith(managed_roots)
            if not mode & stat.S_IXOTH or (is_managed and _excludes_some_users(path, mode)):
                blocked[path] = is_managed
    return blocked


def _excludes_some_users(path: str, mode: int) -> bool:
    # After its 4-byte header, an ACL has a tag, permissions and an id for each entry.
    permissions = [entry[1] for entry in struct.iter_unpack("<HHI", read_acl(path)[4:])]
    return not mode & stat.S_IXGRP or not all(bits & stat.S_IXOTH for bits in permissions)


def plan_access(blocked: Dict[str, bool]) -> List[Step]:
    for path, is_managed in blocked.items():
        if not is_managed:
            raise ProvisioningError(
                f"The permissions of {path} lock ordinary users out of the shared venv.",
                f"Run `sudo chmod o+x {path}` on the board.",
            )
    return [Step(f"give every user access to {path}", partial(_grant_access, path)) for path in blocked]


def _grant_access(path: str) -> None:
    with contextlib.suppress(OSError):  # There is no ACL.
        os.removexattr(path, _ACL_ATTRIBUTE)
    os.chmod(path, 0o755)
