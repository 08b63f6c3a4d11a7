"""Values that the tasks of one run share. Each task is a process, so they are files in the run's directory."""

import pickle
from collections.abc import Callable
from pathlib import Path

from ansible import constants
from filelock import FileLock

from ...module_utils.core.errors import ProvisioningError
from ...module_utils.core.records import compute_digest
from ..core.files import write_atomically


def get_run_directory() -> Path:
    """Ansible creates the parent with mode 0700, and deletes it when the run ends."""
    return Path(constants.DEFAULT_LOCAL_TMP) / "edgelab"


class RunValue[T]:
    """One value under a JSON-serializable `key`. Pickling keeps its class; only this run writes the file."""

    def __init__(self, *key: object) -> None:
        self._name = compute_digest(key)

    @property
    def _path(self) -> Path:
        return get_run_directory() / "values" / self._name

    def load(self) -> T | None:
        try:
            return pickle.loads(self._path.read_bytes())
        except FileNotFoundError:
            return None

    def save(self, value: T) -> None:
        write_atomically(self._path, pickle.dumps(value))

    def delete(self) -> None:
        self._path.unlink(missing_ok=True)

    def lock(self) -> FileLock:
        return FileLock(f"{self._path}.lock")


def add_member(members: RunValue[set[str]], name: str) -> set[str]:
    """Add `name` to a set that several tasks extend at once, and return the set."""
    with members.lock():
        members.save(names := {name, *(members.load() or ())})
    return names


def compute_once_per_run[T](cache_key: object, compute: Callable[[], T]) -> T:
    """Call `compute` for the first caller with `cache_key`. Later callers get its result or its error."""
    cache = RunValue[tuple[T] | ProvisioningError]("once", cache_key)
    if (outcome := cache.load()) is None:
        with cache.lock():
            if (outcome := cache.load()) is None:
                try:
                    outcome = (compute(),)
                except ProvisioningError as error:
                    outcome = error
                cache.save(outcome)
    if isinstance(outcome, ProvisioningError):
        raise outcome
    return outcome[0]
