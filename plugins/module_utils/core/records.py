"""Each resource's record on the board: root-owned JSON that contains no secret."""

import hashlib
import json
import os
from typing import List, NamedTuple, Optional

from . import paths
from .errors import ProvisioningError
from .files import list_directory, read_text, remove_path, write_text
from .types import JsonObject

FORMAT = 1


class Record(NamedTuple):
    """Each resource defines the schemas of `desired_state` and `saved_state`."""

    # None until a first apply has finished.
    desired_state: Optional[JsonObject]
    saved_state: JsonObject
    unfinished: bool = False


def compute_digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def list_record_names() -> List[str]:
    return sorted(name[: -len(".json")] for name in list_directory(paths.RECORDS) if name.endswith(".json"))


def load_record(name: str) -> Record:
    path = _get_path(name)
    text = read_text(path)
    if text is None:
        return Record(None, {})
    try:
        stored = json.loads(text)
        if stored["format"] > FORMAT:
            cause = f"{path} was written by a newer edgelab.boards."
            raise ProvisioningError(cause, "Upgrade the collection on this controller.")
        return Record(stored["wanted"], stored["memory"], stored["unfinished"])
    except (ValueError, KeyError, TypeError):
        cause = f"The record {path} is corrupt."
        raise ProvisioningError(cause, "Delete it on the board, then run again.") from None


def save_record(name: str, record: Record) -> None:
    desired_state, saved_state, unfinished = record
    stored = {"format": FORMAT, "wanted": desired_state, "memory": saved_state, "unfinished": unfinished}
    write_text(_get_path(name), json.dumps(stored, indent=1, sort_keys=True))


def delete_record(name: str) -> None:
    remove_path(_get_path(name))


def _get_path(name: str) -> str:
    return os.path.join(paths.RECORDS, name + ".json")
