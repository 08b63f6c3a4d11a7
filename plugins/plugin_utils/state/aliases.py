"""Detects two inventory names for one board, whose settings would overwrite each other in every run."""

from ...module_utils.core.errors import ProvisioningError
from .host import HostRunState
from .run import RunValue, add_member


def register_boot_id(state: HostRunState, boot_id: str) -> None:
    """A boot id is random, whereas boards flashed from one image share their machine id and host keys."""
    state.boot_id = boot_id
    add_member(RunValue("names of", boot_id), state.host)


def validate_unique_name(state: HostRunState) -> None:
    names = RunValue[set[str]]("names of", state.boot_id).load() if state.boot_id else None
    if names and len(names) > 1:
        raise ProvisioningError(
            f"{' and '.join(sorted(names))} are one board.",
            "Keep one of these names in the inventory, or correct their addresses.",
        )
