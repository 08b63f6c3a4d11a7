"""One read-only inspection of the entire board: its facts, and the steps that each resource would take."""

from typing import Any, Dict, List, Optional, Type

from ..core import paths
from ..core.artifacts import list_cached_artifacts
from ..core.commands import CommandError
from ..core.disks import get_disk
from ..core.errors import ProvisioningError
from ..core.records import compute_digest, list_record_names, load_record
from ..core.types import ErrorReport, JsonObject, TypedDict
from ..resources.base import AnyResource, plan_resource
from ..resources.catalog import RESOURCES, get_resource_class
from ..resources.venv.generation import find_system_modules
from ..system import dpkg
from ..system.board_id import compute_board_id
from ..system.build_paths import list_build_keys
from ..system.facts.gather import BoardFacts, gather_facts
from ..system.facts.system import list_shared_libraries, read_boot_id


class DiskDemand(TypedDict):
    mount: str
    free: int
    size: int
    purpose: str


class ResourceSnapshot(TypedDict, total=False):
    error: ErrorReport
    # The salted digest of the desired state, if the resource has nothing to do.
    converged_for: Optional[str]
    steps: List[str]
    outputs: JsonObject
    disk_demands: List[DiskDemand]


class StateSnapshot(TypedDict):
    facts: BoardFacts
    boot_id: str
    board_id: str
    errors: List[ErrorReport]
    # Both by record name. `recorded` has each record's desired state.
    resources: Dict[str, ResourceSnapshot]
    recorded: Dict[str, Any]
    libraries: List[str]
    cached_artifacts: List[str]
    build_keys: List[str]
    system_modules: List[str]
    # The file system of paths.HOME.
    disk: DiskDemand
    salt: str


def collect_snapshot(
    requested: Dict[str, Any],
    salt: str,
    system_modules: List[str],
    lock_timeout: int,
    hash_files: bool = False,
) -> StateSnapshot:
    """`requested` maps record names to desired states. Every other record is checked against its own.

    A desired state can contain a password, so its digest is salted. `hash_files` is for the shared venv.
    """
    errors = []
    try:
        dpkg.wait_until_unlocked(lock_timeout)
    except ProvisioningError as error:
        errors.append(ErrorReport(cause=error.cause, remedy=error.remedy))
    facts = gather_facts()
    python_version = facts["python"] or ""
    recorded = {name: load_record(name).desired_state for name in list_record_names()}
    # An unset python_env_system_modules keeps the modules that the venv has.
    system_modules = sorted({*system_modules, *(recorded.get("shared_venv") or {}).get("system_modules", [])})
    if hash_files and recorded.get("shared_venv"):
        requested = {"shared_venv": {**(recorded["shared_venv"] or {}), "hash_files": True}, **requested}
    resources = {}
    for name, desired_state in {**recorded, **requested}.items():
        kind_name = name.partition(".")[0]
        if desired_state is not None and kind_name in RESOURCES:
            kind = get_resource_class(kind_name)
            if kind.family in (None, facts["family"]):
                resources[name] = _inspect_resource(kind, desired_state, salt)
    return StateSnapshot(
        facts=facts,
        boot_id=read_boot_id(),
        board_id=compute_board_id(),
        errors=errors,
        resources=resources,
        recorded=recorded,
        libraries=list_shared_libraries(),
        cached_artifacts=list_cached_artifacts(),
        build_keys=list_build_keys(),
        system_modules=[name for name in system_modules if find_system_modules([name], python_version)],
        disk=_create_demand(paths.HOME, 0, ""),
        salt=salt,
    )


def _create_demand(path: str, size: int, purpose: str) -> DiskDemand:
    disk = get_disk(path)
    return DiskDemand(mount=disk.mount, free=disk.free_bytes, size=size, purpose=purpose)


def _inspect_resource(kind: Type[AnyResource], desired_state: Any, salt: str) -> ResourceSnapshot:
    try:
        resource, observed, steps = plan_resource(kind, desired_state)
    except (CommandError, OSError, KeyError, TypeError, ValueError):
        # The resource's own task gets the same error, and reports it.
        return {}
    except ProvisioningError as error:
        return {"error": {"cause": error.cause, "remedy": error.remedy}}
    requirements = resource.get_disk_requirements(observed) if steps else []
    demands = [_create_demand(*requirement) for requirement in requirements if requirement.size > 0]
    is_converged = not (steps or resource.is_record_stale())
    return {
        "converged_for": compute_digest([salt, desired_state]) if is_converged else None,
        "steps": [step.summary for step in steps],
        "outputs": resource.get_outputs(observed),
        "disk_demands": demands,
    }
