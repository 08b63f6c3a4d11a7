"""The store's record of every board, so that pruning and bundling work with boards switched off."""

import contextlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import NotRequired, TypedDict, cast

from filelock import FileLock

from ...module_utils.core.errors import ProvisioningError
from ...module_utils.core.files import list_directory
from ...module_utils.core.records import compute_digest
from ...module_utils.core.types import DebianPackageFile
from ...module_utils.resources.venv.types import VenvDesiredState
from ...module_utils.system.facts.gather import BoardFacts
from ..core.files import write_json
from ..settings.settings import Settings
from ..state.run import RunValue
from .store import FORMAT, KEY_GLOB, KEY_PATTERN, Store

type KeysByStack = dict[str, list[str]]
_MAPPING_KEYS = ("facts", "current", "previous", "wanted", "packages")
_VOLATILE_FACTS = ("disk_free_mb", "swap_mb")


class PackageRecord(TypedDict):
    names: list[str]
    debs: dict[str, DebianPackageFile]


class BoardIdentity(TypedDict):
    """Tells apart boards of one name. Records of release 0.1.0 have none."""

    # From the board, so None in a run that does not connect. It changes with a re-flash.
    id: str | None
    # A digest of the inventory's directory and the board's address in it.
    address: str


class BoardRecord(TypedDict):
    format: int
    host: str
    identity: NotRequired[BoardIdentity]
    system_modules: list[str]
    # Without _VOLATILE_FACTS, and empty in a new record.
    facts: BoardFacts
    current: KeysByStack
    previous: KeysByStack
    wanted: KeysByStack
    packages: dict[str, PackageRecord]
    # The installed venv, which may have more than the inventory requests.
    venv: NotRequired[VenvDesiredState | None]


def identify_board(host: str, board_id: str | None, settings: Settings) -> None:
    """Select the record that `host` has in this run."""
    address = [settings.get_host_variable(name) for name in ("inventory_dir", "ansible_host", "ansible_port")]
    _get_identity_value(host).save(BoardIdentity(id=board_id, address=compute_digest(address)))


def get_board_record_path(store: Store, host: str) -> Path:
    return _find_record(store, host)[0]


def load_board_record(store: Store, host: str) -> BoardRecord:
    """Return a new record if that of `host` is missing or corrupt, so that its next run rewrites it."""
    return _find_record(store, host)[1]


def list_board_records(store: Store) -> list[BoardRecord]:
    return [_read_record(path) for path in sorted(store.root.glob(f"boards/{KEY_GLOB}.json"))]


def import_board_records(source: Store, store: Store) -> None:
    """Copy the records of `source`. One that `store` has describes a later state, and only gains packages."""
    for path in source.root.glob(f"boards/{KEY_GLOB}.json"):
        record, destination = _read_record(path), store.root / "boards" / path.name
        with _lock_records(store, record["host"]):
            with contextlib.suppress(FileNotFoundError, ProvisioningError):
                existing = _read_record(destination)
                record = existing | {"packages": existing["packages"] | record["packages"]}
            write_json(destination, record, durable=True)


def update_board_record(
    store: Store,
    host: str,
    facts: BoardFacts,
    installed: KeysByStack | None = None,
    requested: KeysByStack | None = None,
    system_modules: list[str] | None = None,
    venv: VenvDesiredState | None = None,
) -> None:
    """Record the `facts` of `host` and, per stack, its installed, previous and requested entries.

    `venv` is the state that `installed` belongs to.
    """

    def update_stacks(record: BoardRecord) -> BoardRecord:
        current = record["current"] if installed is None else installed
        replaced = {name: keys for name, keys in record["current"].items() if current.get(name) != keys}
        pending = {**record["wanted"], **(requested or {})}
        stable_facts = {key: value for key, value in facts.items() if key not in _VOLATILE_FACTS}
        return record | {
            "facts": cast(BoardFacts, stable_facts),
            "system_modules": record["system_modules"] if system_modules is None else system_modules,
            "current": current,
            "venv": record.get("venv") if installed is None else venv and _strip_venv(venv),
            "previous": {**record["previous"], **replaced},
            "wanted": {name: keys for name, keys in pending.items() if keys != current.get(name)},
        }

    _update_record(store, host, update_stacks)


def update_board_packages(
    store: Store, host: str, purpose: str, names: list[str], debs: dict[str, DebianPackageFile]
) -> None:
    """Record the Debian packages `names` of `host`, and the `debs` that it downloaded for them."""
    packages = {purpose: PackageRecord(names=names, debs=debs)}
    _update_record(store, host, lambda record: record | {"packages": record["packages"] | packages})


def _strip_venv(venv: VenvDesiredState) -> VenvDesiredState:
    """Return `venv` as JSON stores it, without what differs between an installation and a converged run."""
    return json.loads(json.dumps({key: value for key, value in venv.items() if key != "bytecode"}))


def _update_record(store: Store, host: str, update: Callable[[BoardRecord], BoardRecord]) -> None:
    def update_with_identity(record: BoardRecord) -> BoardRecord:
        identity = _get_identity_value(host).load()
        return update(record) | {"identity": identity} if identity and identity["id"] else update(record)

    record = load_board_record(store, host)
    if update_with_identity(record) == record:
        return
    try:
        # Read again, since another admin's run may have written meanwhile.
        with _lock_records(store, host):
            path, record = _find_record(store, host)
            write_json(path, update_with_identity(record), durable=True)
    except OSError as error:
        raise store.create_write_error(error) from None


def _lock_records(store: Store, host: str) -> FileLock:
    return FileLock(store.root / "drafts" / f"{compute_digest(host)}.json.lock")


def _get_identity_value(host: str) -> RunValue[BoardIdentity]:
    return RunValue("identity of", host)


def _get_name_prefix(host: str) -> str:
    """A file name is half a digest of `host`, then half a board id. In release 0.1.0 it is the whole digest."""
    return compute_digest(host)[:32]


def _list_record_paths(store: Store, host: str) -> list[Path]:
    """A glob would compile a new pattern in each task, which takes longer than reading the record."""
    directory, prefix = store.root / "boards", _get_name_prefix(host)
    paths = [directory / name for name in list_directory(str(directory)) if name.startswith(prefix)]
    return [path for path in paths if path.suffix == ".json" and KEY_PATTERN.fullmatch(path.stem)]


def _find_record(store: Store, host: str) -> tuple[Path, BoardRecord]:
    identity = _get_identity_value(host).load() or BoardIdentity(id=None, address="")
    mappings: dict[str, object] = {key: {} for key in _MAPPING_KEYS}
    empty = cast(BoardRecord, {"format": FORMAT, "host": host, "system_modules": [], **mappings})
    candidates = []
    for path in _list_record_paths(store, host):
        try:
            candidates.append((path, _read_record(path)))
        except FileNotFoundError, ProvisioningError:
            candidates.append((path, empty))
    identified = [(path, record) for path, record in candidates if "identity" in record]
    matches = [
        *(match for match in identified if match[1]["identity"]["id"] == identity["id"]),
        # A re-flashed or replaced board takes over the record of its predecessor.
        *(match for match in identified if match[1]["identity"]["address"] == identity["address"]),
        *(match for match in candidates if match not in identified),
        *(candidates if len(candidates) == 1 and not identity["id"] else []),
    ]
    # Hashed, since the id comes from a board.
    suffix = compute_digest(identity["id"] or host)[32:]
    return (
        matches[0] if matches else (store.root / "boards" / f"{_get_name_prefix(host)}{suffix}.json", empty)
    )


def _read_record(path: Path) -> BoardRecord:
    with contextlib.suppress(ValueError, KeyError, TypeError):
        record = json.loads(path.read_bytes())
        has_mappings = all(isinstance(record[key], dict) for key in _MAPPING_KEYS)
        has_keys = "system_modules" in record and (
            "identity" not in record or set(record["identity"]) == {"id", "address"}
        )
        if has_mappings and has_keys and path.stem.startswith(_get_name_prefix(record["host"])):
            return record
    raise ProvisioningError(f"{path} is corrupt.", "Run site for all boards, or else delete the file.")
