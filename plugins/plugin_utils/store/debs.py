"""The Debian packages that a fresh board needs, as recorded from other boards with the same system."""

from pathlib import Path
from typing import NamedTuple

from ...module_utils.core.types import DebianPackageFile, FileReference
from ...module_utils.system.apt import apply_mirrors
from ...module_utils.system.facts.gather import BoardFacts
from .board_registry import list_board_records
from .store import Store, compute_entry_key
lazy from . import downloads


class DebPool(NamedTuple):
    # The requested packages that boards have installed, whether or not they had to be downloaded.
    names: set[str]
    debs: list[DebianPackageFile]

    def list_stored_files(self, store: Store) -> list[FileReference]:
        entries = (store.get(compute_entry_key("deb", deb["sha256"])) for deb in self.debs)
        return [entry.get_reference(next(iter(entry.files))) for entry in entries if entry]

    def list_missing_names(self, store: Store) -> list[str]:
        return [deb["name"] for deb in self.debs if not store.get(compute_entry_key("deb", deb["sha256"]))]


def load_deb_pool(store: Store, facts: BoardFacts) -> DebPool:
    names, debs = set(), {}
    for board in list_board_records(store):
        if all(board["facts"].get(key) == facts.get(key) for key in ("os", "os_version", "arch", "l4t")):
            # A board that builds nothing needs no compilers.
            for purpose in set(board["packages"]) - {"build", "distcc"}:
                names.update(board["packages"][purpose]["names"])
                debs.update({deb["sha256"]: deb for deb in board["packages"][purpose]["debs"].values()})
    return DebPool(names, sorted(debs.values(), key=lambda deb: deb["name"]))


def ensure_deb(store: Store, deb: DebianPackageFile) -> str:
    def download_deb(directory: Path) -> dict[str, str]:
        # The name comes from a board.
        path = directory / (Path(deb["name"]).stem + ".deb")
        downloads.download_file(apply_mirrors(deb["url"], store.mirrors), path, deb["sha256"])
        return {}

    return store.ensure_entry("deb", deb["sha256"], download_deb).key
