"""The interface of every piece of board state: observe, plan, apply."""

import contextlib
import fcntl
import glob
import os
import time
from functools import partial
from typing import Any, Callable, Generic, Iterator, List, NamedTuple, Optional, Sequence, Type, TypeVar, cast

from ..core import paths
from ..core.disks import describe_shortage, get_disk
from ..core.errors import ProvisioningError
from ..core.files import FileState, FileStates, get_temporary_path, remove_path, write_text
from ..core.records import Record, load_record, save_record
from ..core.temporary_paths import delete_abandoned_paths
from ..core.types import Diff, JsonObject, TypedDict
from ..system.facts.identity import read_board_identity
from .inheritance import PRESET, REMOVING, complete_desired_state, describe_inherited

Desired = TypeVar("Desired")
Saved = TypeVar("Saved")
Observed = TypeVar("Observed")
LOCK_TIMEOUT_SECONDS = 1800


class Step(NamedTuple):
    summary: str
    # Returns False if it changed nothing.
    apply: Callable[[], Any]
    diff: Optional[Diff] = None


class DiskRequirement(NamedTuple):
    path: str
    size: int
    purpose: str


class RemovalPlan(NamedTuple):
    # A desired state to converge to before `steps`, if the resource has one that requests nothing.
    desired_state: Any = None
    steps: Sequence[Step] = ()


class ResourceResult(TypedDict):
    changed: bool
    steps: List[str]
    diff: List[Diff]
    # What Resource.describe returned.
    outputs: JsonObject


class NoSavedState(TypedDict):
    """For a resource that saves nothing."""


class Resource(Generic[Desired, Saved, Observed]):
    """One piece of board state. The desired state's `name`, if it has one, distinguishes instances."""

    # The record's name and the keys of Desired and Saved are stored on boards.
    name = ""
    # The only board family that has this resource, if not all do.
    family: Optional[str] = None
    # For a resource that preflight does not request: the snapshot finds it only through its record.
    recorded_even_if_idle = False

    def __init__(self, desired_state: Desired, record: Record) -> None:
        self.record = record
        self.inheritance = complete_desired_state(
            cast(JsonObject, desired_state), self.read_inheritable_state, record.saved_state
        )
        self.desired_state = cast(Desired, self.inheritance.desired_state)
        # What `plan` needs from earlier runs. Steps may add to it, and it is saved even if a later step fails.
        self.saved_state = cast(Saved, dict(record.saved_state))

    @classmethod
    def get_record_name(cls, desired_state: Desired) -> str:
        instance = cast(JsonObject, desired_state).get("name")
        return f"{cls.name}.{instance}" if instance else cls.name

    @classmethod
    def plan_removal(cls, saved_state: Saved, instance: str) -> RemovalPlan:
        """Return what the `remove` playbook does before it deletes the record."""
        return RemovalPlan()

    @property
    def recorded_state(self) -> Optional[Desired]:
        """The desired state of the last apply that finished."""
        return cast(Optional[Desired], self.record.desired_state)

    def read_inheritable_state(self) -> JsonObject:
        """Return the values for options whose variables are unset: the recorded state, with its secrets."""
        return self.record.desired_state or {}

    def observe(self) -> Observed:
        """Read the board, cheaply and without changing it."""
        raise NotImplementedError

    def plan(self, observed: Observed) -> List[Step]:
        """Return the steps from `observed` to the desired state, without I/O, or raise ProvisioningError."""
        raise NotImplementedError

    def get_disk_requirements(self, observed: Observed) -> List[DiskRequirement]:
        return []

    def record_intent(self, observed: Observed) -> None:
        """Add to `saved_state` what is needed to resume interrupted steps, or to undo them."""

    def validate_result(self, observed: Observed) -> None:
        """Raise ProvisioningError if `observed`, read after the steps, shows that they had no effect."""

    def describe(self, observed: Observed) -> JsonObject:
        """Return the task's return values. The table of boards shows the sentences under `notes`."""
        return {}

    def get_outputs(self, observed: Observed) -> JsonObject:
        outputs = self.describe(observed)
        notes = describe_inherited(self.inheritance.inherited_variables)
        return {**outputs, "notes": [*outputs.get("notes", []), *notes]} if notes else outputs

    def get_recordable_state(self) -> object:
        """Return the desired state without secrets."""
        return self.desired_state

    def save_state(self, finished: bool = False) -> None:
        """Write the record. A step calls this for `saved_state` that must survive a kill."""
        desired_state = self.get_recordable_state() if finished else self.recorded_state
        saved_state = cast(JsonObject, self.saved_state)
        if self.inheritance.is_removal:
            saved_state[REMOVING] = True
            saved_state.pop(PRESET, None)
        elif finished:
            saved_state.pop(REMOVING, None)
            if self.inheritance.preset:
                saved_state[PRESET] = self.inheritance.preset
        record = Record(cast(JsonObject, desired_state), saved_state, not finished)
        save_record(self.get_record_name(self.desired_state), record)
        if finished:
            self.record = record

    def is_record_stale(self) -> bool:
        """Return whether the record must be written although the board needs no step."""
        if REMOVING in self.record.saved_state and not self.inheritance.is_removal:
            return True
        if self.recorded_state is None:
            return self.record.unfinished or self.recorded_even_if_idle or self.inheritance.is_customized
        if self.inheritance.preset != self.record.saved_state.get(PRESET):
            return True
        return self.record.unfinished or self.recorded_state != self.get_recordable_state()


AnyResource = Resource[Any, Any, Any]


class ResourcePlan(NamedTuple):
    resource: AnyResource
    observed: Any
    steps: List[Step]


def plan_resource(kind: Type[AnyResource], desired_state: Any) -> ResourcePlan:
    resource = kind(desired_state, load_record(kind.get_record_name(desired_state)))
    observed = resource.observe()
    return ResourcePlan(resource, observed, resource.plan(observed))


def converge(
    kind: Type[Resource[Desired, Any, Any]], desired_state: Desired, check_mode: bool
) -> ResourceResult:
    """Bring the board to `desired_state`, or in check mode return the steps that this would take."""
    if kind.family not in (None, read_board_identity()["family"]):
        return ResourceResult(changed=False, steps=[], diff=[], outputs={})
    # Without a lock file no other run is active, and a rejected or idle call must not create one.
    if check_mode or not os.path.exists(paths.LOCK):
        resource, observed, steps = _plan_within_free_space(kind, desired_state)
        if check_mode or not (steps or resource.is_record_stale()):
            return _create_result(resource, observed, steps)
    with lock_board():
        resource, observed, steps = _plan_within_free_space(kind, desired_state)
        if steps or resource.is_record_stale():
            steps = _apply_steps(resource, observed, steps)
            observed = resource.observe()
            resource.validate_result(observed)
        return _create_result(resource, observed, steps)


def _plan_within_free_space(kind: Type[AnyResource], desired_state: Any) -> ResourcePlan:
    resource, observed, steps = plan_resource(kind, desired_state)
    for requirement in resource.get_disk_requirements(observed) if steps else []:
        disk = get_disk(requirement.path)
        cause = describe_shortage(disk.mount, disk.free_bytes, requirement.size, requirement.purpose)
        if cause:
            raise ProvisioningError(cause, "Free some space there, or request less.")
    return ResourcePlan(resource, observed, steps)


def _apply_steps(resource: AnyResource, observed: Any, steps: List[Step]) -> List[Step]:
    resource.record_intent(observed)
    resource.save_state()
    try:
        applied = [step for step in steps if step.apply() is not False]
    except (OSError, ProvisioningError):
        resource.save_state()
        raise
    resource.save_state(finished=True)
    return applied


def _create_result(resource: AnyResource, observed: Any, steps: List[Step]) -> ResourceResult:
    return ResourceResult(
        changed=bool(steps),
        steps=[step.summary for step in steps],
        diff=[step.diff or {"prepared": step.summary + "\n"} for step in steps],
        outputs=resource.get_outputs(observed),
    )


@contextlib.contextmanager
def lock_board() -> Iterator[None]:
    """Let one run at a time change the board, after deleting the temporary files of a killed run."""
    deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        os.makedirs(paths.STATE, exist_ok=True)
        # Reopened for each attempt, since `remove` deletes the file while it holds the lock.
        with open(os.open(paths.LOCK, os.O_RDWR | os.O_CREAT, 0o600)) as lock:
            if _try_lock(lock.fileno()):
                delete_abandoned_paths()
                yield
                return
        time.sleep(0.2)
    cause = f"Timed out after {LOCK_TIMEOUT_SECONDS} s waiting for the lock {paths.LOCK}."
    raise ProvisioningError(cause, "Retry after the other run finishes.")


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return os.fstat(descriptor).st_nlink > 0


def create_diff(name: str, before: Optional[FileState], after: Optional[FileState]) -> Diff:
    old_text, new_text = before.content if before else "", after.content if after else ""
    return {"before_header": name, "after_header": name, "before": old_text, "after": new_text}


def plan_files(desired: FileStates, observed: FileStates, secret: bool = False) -> List[Step]:
    """Return the steps that give each path its desired state."""
    steps = []
    for path, after in desired.items():
        before = observed[path]
        if before == after:
            continue
        if after is None:
            step = Step(f"remove {path}", partial(remove_path, path))
        else:
            step = Step(f"write {path}", partial(write_text, path, after.content, after.mode))
        steps.append(step if secret else step._replace(diff=create_diff(path, before, after)))
    return steps


def plan_deletions(candidates: Sequence[Any]) -> List[Step]:
    """Return a step for each path in `candidates` that exists."""
    existing = [str(path) for path in candidates if os.path.lexists(path)]
    return [Step(f"remove {path}", partial(remove_path, path)) for path in existing]


def remove_if_empty(directory: str) -> bool:
    """A step that is never reported as a change. It first deletes the temporary files of a killed run."""
    with contextlib.suppress(OSError):
        for path in glob.glob(get_temporary_path(f"{glob.escape(directory)}/*")):
            os.unlink(path)
        os.rmdir(directory)
    return False
