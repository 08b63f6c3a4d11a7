"""Computes the desired state of the shared venv."""

import re

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name, parse_wheel_filename

from ...module_utils.core.errors import ProvisioningError
from ...module_utils.core.types import InstallableFile
from ...module_utils.resources.venv.types import StackState, VenvDesiredState
from ..board.board import Board
from ..python_packages.indexes import Indexes
from ..python_packages.lock import EVERYTHING, Lock, LockRequest, ensure_pinned_wheel, load_lock
from ..python_packages.pins import ROOT, Pin, Provided, get_wheel_key, is_wheel, list_contents
from ..python_packages.requirements import UNNAMED, RequestedPackages, get_project
from ..settings.desired_state import get_system_modules
from ..settings.settings import Settings
from ..stacks.selection import VenvBase
from ..state.run import compute_once_per_run
from ..store.store import Store
from .implied_stacks import (
    STACK_BY_PROJECT,
    Demand,
    MissingStackError,
    create_discovery_request,
    list_reserved_projects,
)
from .linked_modules import describe_unmet_demand, validate_linked_requirements
from .package_builds import PackageBuilds
from .package_resolution import (
    get_environment,
    get_lock_directory,
    get_upgraded_projects,
    list_linked_projects,
    resolve_request,
)

# For each project that a stack includes: that stack, and the wheel.
type StackWheels = dict[str, tuple[str, InstallableFile]]


def resolve_venv_state(
    stacks: dict[str, StackState],
    packages: list[str],
    base: VenvBase,
    settings: Settings,
    board: Board | None = None,
) -> VenvDesiredState:
    """With `board`, submit the packages' missing builds, or in check mode neither build nor download wheels."""
    stack_wheels = _collect_stack_wheels(stacks)
    request = _create_request(stacks, stack_wheels, packages, base, settings)
    indexes = request.create_indexes(settings)
    validate_linked_requirements(indexes.packages.requirements, base, set(stack_wheels))
    lock = resolve_request(request, base, settings)
    _validate_lock(lock, request, indexes.store)
    pins, modules = lock["wheels"], get_system_modules(settings, base.installed)
    requested = {
        *map(get_project, indexes.packages.requirements),
        *(p["project"] for p in pins if p.get("is_direct")),
    }
    discovery = create_discovery_request(packages, base, settings)
    wheels = _ensure_wheels(pins, indexes, PackageBuilds(base, settings, indexes), board)
    return {
        "python": base.python,
        "python_version": str(base.facts["python"]),
        # A stack's own wheel replaces the system's module.
        "system_modules": [] if base.is_private else [name for name in modules if name not in stack_wheels],
        "packages": packages,
        "requested": sorted(requested - {UNNAMED}),
        "origins": {pin["project"]: pin["origin"] for pin in pins if not pin.get("is_direct")},
        "supplies": [discovery.key] if discovery and indexes.store.get(discovery.key) else [],
        "lock": lock["key"],
        "wheels": wheels + [wheel for _, wheel in stack_wheels.values()],
        "stacks": stacks,
        "hash_files": False,
    }


def record_resolution(board: Board, base: VenvBase, venv: VenvDesiredState) -> None:
    """Once `venv` has succeeded, write its lock file and report what the resolution left unmet."""
    if not (lock := load_lock(Store.from_settings(board.settings), venv["lock"])):
        return
    board.state.add_notes(*filter(None, (describe_unmet_demand(demand, base) for demand in lock["demands"])))
    unknown = {*get_upgraded_projects(board.settings)} - {
        EVERYTHING,
        *(pin["project"] for pin in lock["wheels"]),
    }
    if unknown:
        board.state.add_notes(
            f"python_env_upgrade names {', '.join(sorted(unknown))}, but this board has no such pinned package."
        )
    directory = get_lock_directory(base, board.settings)
    if directory and not board.check_mode and all("url" in pin for pin in lock["wheels"]):
        environment, inventory = get_environment(base), board.settings.variables["groups"]["all"]
        urls = RequestedPackages.from_lines(venv["packages"], environment).get_direct_urls()
        if directory.save_pins(lock["key"], lock["wheels"], environment, urls, board.host, inventory):
            board.state.add_notes(f"Its lock file in {directory.path} has changed. Commit it.")


def _create_request(
    stacks: dict[str, StackState],
    stack_wheels: StackWheels,
    packages: list[str],
    base: VenvBase,
    settings: Settings,
) -> LockRequest:
    requirements = {"pip", *(line for stack in stacks.values() for line in stack["requirements"])}
    constraints = {line for stack in stacks.values() for line in stack["constraints"]}
    if "cv2" in base.system_modules and base.facts["arch"] != "armv7l":
        requirements.add("numpy")
        # The system's OpenCV was compiled against numpy 1, which has wheels up to Python 3.12.
        constraints.add("numpy<2; python_version < '3.13'")
    provided = list_linked_projects(base)
    for name, stack in stacks.items():
        # A stack's wheel also stands for the other names of its project, as onnxruntime-gpu for onnxruntime.
        for project in stack["provides"]:
            provided[project] = Provided(name, stack.get("version"), tuple(stack["requirements"]))
    for project, (name, wheel) in stack_wheels.items():
        version = str(parse_wheel_filename(wheel["name"])[1])
        provided[project] = Provided(name, version, tuple(stacks[name]["requirements"]))
    reserved = {
        name: item for name, item in list_reserved_projects(base, settings).items() if name not in provided
    }
    return LockRequest(
        get_environment(base), sorted(requirements), sorted(constraints), provided, packages, reserved
    )


def _collect_stack_wheels(stacks: dict[str, StackState]) -> StackWheels:
    """Several stacks may include one project, but only as the same file."""
    stack_wheels: StackWheels = {}
    for name in sorted(stacks):
        for wheel in stacks[name]["wheels"]:
            first, first_wheel = stack_wheels.setdefault(
                parse_wheel_filename(wheel["name"])[0], (name, wheel)
            )
            if first_wheel["sha256"] != wheel["sha256"]:
                raise ProvisioningError(
                    f"{first} has {first_wheel['name']} and {name} has {wheel['name']}, "
                    "and a venv can contain only one.",
                    "List both stacks in boards_stacks, so that they change together.",
                )
    return stack_wheels


def _validate_lock(lock: Lock, request: LockRequest, store: Store) -> None:
    """A lock of release 0.1.0 may contain a reserved project, or need another version of a provided one."""
    for project, specifier, required_by in lock["demands"]:
        if project in request.reserved:
            raise MissingStackError(Demand(project, required_by))
        if project in request.provided and not request.provided[project].satisfies(SpecifierSet(specifier)):
            raise request.provided[project].create_error(project, specifier, required_by)
    for pin in lock["wheels"]:
        # A stack knows how to compile its project, which a generic build does not.
        is_generic_build = pin["project"] in STACK_BY_PROJECT and not (is_wheel(pin) or pin.get("is_direct"))
        if pin["project"] in request.reserved or is_generic_build:
            raise MissingStackError(Demand(pin["project"], _find_dependent(pin["project"], lock, store)))


def _find_dependent(project: str, lock: Lock, store: Store) -> str:
    for pin in lock["wheels"]:
        entry = store.get(get_wheel_key(pin))
        lines = entry.details.get("requires", []) if entry else []
        if any(
            canonicalize_name(re.split(r"[^\w.-]", line)[0]) == project and "extra" not in line
            for line in lines
        ):
            return pin["project"]
    return ROOT


def _ensure_wheels(
    pins: list[Pin], indexes: Indexes, builds: PackageBuilds, board: Board | None
) -> list[InstallableFile]:
    store, check_mode = indexes.store, bool(board and board.check_mode)

    def ensure_prebuilt() -> dict[str, InstallableFile]:
        available = [
            pin for pin in pins if is_wheel(pin) and (not check_mode or store.get(get_wheel_key(pin)))
        ]
        return {pin["project"]: ensure_pinned_wheel(pin, indexes) for pin in available}

    sources = [pin for pin in pins if not is_wheel(pin) and (not check_mode or builds.find_built_wheel(pin))]
    # First, so that a builder starts before the downloads.
    built = dict(
        zip((pin["project"] for pin in sources), builds.get_built_wheels(sources, board), strict=True)
    )
    cache_key = ["wheels", store.state, list_contents(pins), repr(indexes.environment), check_mode]
    wheels = built | compute_once_per_run(cache_key, ensure_prebuilt)
    return [wheels.get(pin["project"]) or _predict_wheel(pin, builds, board) for pin in pins]


def _predict_wheel(pin: Pin, builds: PackageBuilds, board: Board | None) -> InstallableFile:
    """Describe a wheel that check mode leaves out of the store."""
    key = get_wheel_key(pin) if is_wheel(pin) else builds.create_request(pin).key
    for wheel in builds.base.installed["wheels"] if builds.base.installed else []:
        if wheel["key"] == key:
            return wheel
    name = pin["name"]
    if board and not is_wheel(pin):
        builds.validate_policy(pin)
        board.state.add_notes(f"{pin['project']} has no wheel for this board, and would be built.")
        name = f"{pin['project'].replace('-', '_')}-{pin['version'] or 0}-py3-none-any.whl"
    return InstallableFile(key=key, name=name, sha256=pin["sha256"] or key, size=0, unpacked=0)
