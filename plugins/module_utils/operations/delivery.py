"""The calls that precede a delivery: what the board is missing, and receiving it."""

from typing import List, Type, cast

from ..core.disks import get_disk
from ..core.records import load_record
from ..core.types import TypedDict
from ..resources.base import lock_board, plan_resource
from ..resources.delivery.incoming import import_uploads
from ..resources.delivery.trees import DeliveredFiles
from ..resources.delivery.types import DeliveryDesiredState, Uploads
from .dispatch import import_object


class TransferState(TypedDict):
    # The names whose trees must be created.
    pending: List[str]
    # The intact content that the board has, if any tree is pending.
    blob_ids: List[str]
    mount: str
    free: int


def read_transfer_state(kind: str, desired_state: DeliveryDesiredState) -> TransferState:
    """`kind` is the import name of the resource's class."""
    planned, observed, _ = plan_resource(import_object(kind), desired_state)
    resource = cast(DeliveredFiles, planned)
    pending = [name for name in desired_state["trees"] if resource.describe_change(name, observed)]
    disk = get_disk(resource.get_versions_directory())
    blob_ids = list(resource.list_blobs(observed)) if pending else []
    return TransferState(pending=pending, blob_ids=blob_ids, mount=disk.mount, free=disk.free_bytes)


def receive_uploads(kind: str, uploads: Uploads) -> None:
    resource_class: Type[DeliveredFiles] = import_object(kind)
    with lock_board():
        # With a record, `remove` also deletes the uploads of a first delivery that was interrupted.
        resource_class({"trees": {}}, load_record(resource_class.name)).save_state()
        import_uploads(resource_class.get_incoming_directory(), uploads, {})
