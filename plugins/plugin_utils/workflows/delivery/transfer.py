"""Converges a board's delivered trees, after uploading only the content that it is missing."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ....module_utils.core.disks import describe_shortage
from ....module_utils.core.errors import ProvisioningError
from ....module_utils.core.types import FileReference
from ....module_utils.operations.delivery import TransferState, read_transfer_state, receive_uploads
from ....module_utils.resources.base import ResourceResult
from ....module_utils.resources.delivery.incoming import CorruptUploadError, read_blobs, write_blob
from ....module_utils.resources.delivery.trees import DeliveredFiles
from ....module_utils.resources.delivery.types import DeliveryDesiredState, TreeIndex, TreeState, Uploads
from ...board.board import Board
from ...board.transport import get_import_name
from ...settings import parsing
from ...state.run import get_run_directory
from ...store.store import Store
from .stored_trees import CONTENT, MAX_PACK_BYTES, StoredIndex, get_file_key, get_stored_file, load_index

# A file occupies whole blocks.
BLOCK_BYTES = 4096


class Upload(NamedTuple):
    reference: FileReference
    path: Path
    # The id of a large file, or None for a pack.
    blob_id: str | None
    # The blobs to take from a pack of which the board has the others.
    selection: set[str] | None = None


def get_recorded_trees(board: Board, kind: type[DeliveredFiles]) -> dict[str, TreeState]:
    return (board.snapshot["recorded"].get(kind.name) or {}).get("trees", {})


def converge_trees(board: Board, kind: type[DeliveredFiles], trees: dict[str, TreeState]) -> ResourceResult:
    if not trees and kind.name not in board.snapshot["recorded"]:
        # Without a record, no snapshot would ever show this as converged.
        return ResourceResult(changed=False, steps=[], diff=[], outputs={})
    desired_state = DeliveryDesiredState(trees=trees)
    if board.settings.get("python_env_hash_files", parsing.parse_boolean):
        desired_state["hash_files"] = True
    if board.check_mode or board.is_converged(kind, desired_state):
        return board.converge(kind, desired_state)
    board.keep_python()
    store = Store.from_settings(board.settings)
    desired_state["indexes"], uploads = _plan_transfer(board, kind, store, desired_state)
    batch: list[Upload] = []
    try:
        for upload in uploads:
            if sum(item.reference["size"] for item in batch) >= MAX_PACK_BYTES:
                board.query(receive_uploads, get_import_name(kind), _send_uploads(board, batch))
                batch = []
            batch.append(upload)
        desired_state["uploads"] = _send_uploads(board, batch)
        return board.converge(kind, desired_state)
    except CorruptUploadError:
        # The board verifies all content, so the store's copy is read twice only to find the cause.
        for upload in batch:
            store.get_verified_path(upload.reference)
        raise


def _plan_transfer(
    board: Board, kind: type[DeliveredFiles], store: Store, desired_state: DeliveryDesiredState
) -> tuple[dict[str, TreeIndex], list[Upload]]:
    """Return the index of each tree that the board must create, and the content that it is missing."""
    trees = desired_state["trees"]
    transfer = board.query(read_transfer_state, get_import_name(kind), desired_state)
    keys = {
        name: [part["key"] for part in trees[name]["parts"]] for name in trees if name in transfer["pending"]
    }
    indexes = {key: load_index(store, key) for key in {*names for names in keys.values()}}
    sizes = {blob_id: size for index in indexes.values() for _, blob_id, size in index["files"]}
    missing = sizes.keys() - transfer["blob_ids"]
    uploads = list(_plan_uploads(store, indexes, set(missing)))
    required_bytes = sum(-(-sizes[blob_id] // BLOCK_BYTES) * BLOCK_BYTES for blob_id in missing)
    packed_bytes = sum(sizes[blob_id] for blob_id in missing - {upload.blob_id for upload in uploads})
    _require_free_space(transfer, required_bytes + min(packed_bytes, MAX_PACK_BYTES), f"boards_{kind.name}")
    return {
        name: TreeIndex(
            directories=sorted({*indexes[key]["directories"] for key in part_keys}),
            files=[*indexes[key]["files"] for key in part_keys],
        )
        for name, part_keys in keys.items()
    }, uploads


def _require_free_space(transfer: TransferState, size: int, purpose: str) -> None:
    if cause := describe_shortage(transfer["mount"], transfer["free"], size, purpose):
        raise ProvisioningError(cause, "Free some space there, or request less.")


def _plan_uploads(store: Store, indexes: dict[str, StoredIndex], missing: set[str]) -> Iterator[Upload]:
    for key, index in sorted(indexes.items()):
        for name, blob_ids in index["packs"].items():
            if selection := missing.intersection(blob_ids):
                missing -= selection
                is_complete = len(selection) == len(blob_ids)
                yield Upload(*get_stored_file(store, key, name), None, None if is_complete else selection)
        for blob_id, sha256 in index["unpacked"].items():
            if blob_id in missing:
                missing.remove(blob_id)
                yield Upload(*get_stored_file(store, get_file_key(sha256), CONTENT), blob_id)


def _send_uploads(board: Board, uploads: list[Upload]) -> Uploads:
    get_run_directory().mkdir(exist_ok=True)
    remote_paths = {}
    with tempfile.TemporaryDirectory(dir=get_run_directory()) as directory:
        for number, upload in enumerate(uploads):
            # An upload keeps its name, and names repeat in the store.
            path = Path(directory, f"upload-{number}")
            if upload.selection:
                _filter_pack(upload.path, upload.selection, path)
            else:
                path.symlink_to(upload.path)
            remote_paths[board.connection.upload(path)] = upload.blob_id
    return remote_paths


def _filter_pack(source: Path, selection: set[str], destination: Path) -> None:
    with source.open("rb") as pack, destination.open("wb") as filtered:
        for blob_id, content in read_blobs(pack):
            if blob_id in selection:
                write_blob(filtered, blob_id, content)
