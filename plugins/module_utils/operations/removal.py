"""Removes resources from a board, and then the caches and accounts of builds."""

import glob
import os
import pwd
from functools import partial
from typing import Any, List, Optional, Sequence

from ..builds.distcc_server import HOME as HELPER_HOME
from ..builds.distcc_server import revoke_leases
from ..core import paths
from ..core.commands import run_command
from ..core.created_paths import (
    delete_created_path,
    get_record_path,
    list_created_parents,
    list_created_paths,
)
from ..core.files import get_temporary_path, remove_path
from ..core.records import delete_record, list_record_names, load_record
from ..resources.base import ResourceResult, Step, converge, lock_board, plan_deletions, remove_if_empty
from ..resources.catalog import RESOURCES, get_resource_class
from ..resources.inheritance import mark_as_removal
from ..system.build_paths import BUILD_USER, BUILDS_DIRECTORY, HELPER_USER, LEASES_RECORD

DEFAULT_BUILD_DIRECTORY = "/var/lib/edgelab-build"
_FIRST_LOGIN_UID = 1000


class RemovalResult(ResourceResult):
    # What the resource was converged to, for a retry with a reboot.
    desired_state: Any


def remove_resource(record_name: str, check_mode: bool) -> RemovalResult:
    """Undo a resource and delete its record. A resource that waits for a reboot keeps its record."""
    result = ResourceResult(changed=False, steps=[], diff=[], outputs={})
    if record_name not in list_record_names():
        return {**result, "desired_state": None}
    kind, _, instance = record_name.partition(".")
    record = load_record(record_name)
    steps: Sequence[Step]
    if kind == LEASES_RECORD:
        keys = list(record.desired_state or {})
        desired_state, steps = None, [Step("stop helping builds", partial(revoke_leases, keys))]
    else:
        desired_state, steps = get_resource_class(kind).plan_removal(record.saved_state, instance)
    if desired_state:
        desired_state = mark_as_removal(desired_state)
        result = converge(get_resource_class(kind), desired_state, check_mode)
    if not check_mode:
        with lock_board():
            steps = [step for step in steps if step.apply() is not False]
            if not result["outputs"].get("reboot_pending"):
                delete_record(record_name)
    summaries = result["steps"] + [step.summary for step in steps] or [f"delete the record {record_name}"]
    return {**result, "changed": True, "steps": summaries, "desired_state": desired_state}


def remove_unrecorded(build_directory: str, check_mode: bool) -> ResourceResult:
    """Delete the caches and the build accounts, which are no resources."""
    created = list_created_paths()
    accounts = {user.pw_name: user.pw_uid for user in pwd.getpwall() if user.pw_uid < _FIRST_LOGIN_UID}
    steps = [Step(f"remove {path}", partial(delete_created_path, path)) for path in created]
    unpacking = [get_temporary_path(path) for path in created]
    released = [path for path in _list_released_caches(accounts.get(BUILD_USER)) if path not in created]
    steps += plan_deletions([*unpacking, *released, BUILDS_DIRECTORY, HELPER_HOME])
    # File by file, since a disk with other files may be mounted there.
    artifacts = glob.glob(f"{paths.ARTIFACTS}/{'[0-9a-f]' * 64}")
    if artifacts:
        steps.append(
            Step(f"remove the uploaded files in {paths.ARTIFACTS}", partial(_remove_paths, artifacts))
        )
    for name in sorted({BUILD_USER, HELPER_USER} & accounts.keys()):
        steps.append(Step(f"remove the account {name}", partial(run_command, ["userdel", name])))
    caches = [f"{build_directory}/{name}" for name in ("ccache", "distcc")]
    caches += glob.glob(f"{glob.escape(build_directory)}/toolchains/{'[0-9a-f]' * 12}")
    kept = [path for path in caches if os.path.lexists(path) and path not in (*created, *released)]
    if not check_mode:
        _apply_removal(steps)
    summaries = [step.summary for step in steps]
    if check_mode and os.path.isdir(paths.INTERPRETERS):
        summaries.append("remove the private Python")
    notes = [f"{path} stays, since no record says that this collection created it." for path in kept]
    return ResourceResult(changed=bool(summaries), steps=summaries, diff=[], outputs={"notes": notes})


def _list_released_caches(build_uid: Optional[int]) -> List[str]:
    """Release 0.1.0 recorded no caches. They are recognised only in the directory that has our name."""
    ccache, client = f"{DEFAULT_BUILD_DIRECTORY}/ccache", f"{DEFAULT_BUILD_DIRECTORY}/distcc"
    caches = glob.glob(f"{DEFAULT_BUILD_DIRECTORY}/toolchains/{'[0-9a-f]' * 12}")
    caches += [ccache] if os.path.lexists(ccache) and os.lstat(ccache).st_uid == build_uid else []
    return caches + ([client] if os.path.isfile(client) else [])


def _apply_removal(steps: List[Step]) -> None:
    defaults = [DEFAULT_BUILD_DIRECTORY + name for name in ("/toolchains", "/compilers", "")]
    with lock_board():
        for step in steps:
            step.apply()
        for directory in (*list_created_parents(), *defaults, paths.ARTIFACTS):
            remove_if_empty(directory)
        remove_path(get_record_path())
        if not list_record_names():
            remove_path(paths.RECORDS)
            remove_path(paths.LOCK)
    for directory in (os.path.dirname(paths.PROXY_ENVIRONMENT), paths.STATE):
        remove_if_empty(directory)


def _remove_paths(file_paths: List[str]) -> None:
    for path in file_paths:
        remove_path(path)


def sort_for_removal(record_names: List[str]) -> List[str]:
    """Return those of `record_names` that `remove` undoes, in order."""
    names = sorted(record_names, key=lambda name: name == "apt_packages.base")
    return [name for kind in (LEASES_RECORD, *RESOURCES) for name in names if name.partition(".")[0] == kind]
