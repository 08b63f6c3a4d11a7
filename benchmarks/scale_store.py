"""`edgelab.boards.store`, as a complete command, with a small store and with one ten times as large."""

import json
import tempfile
from pathlib import Path
from typing import cast

from benchmarks.timing import Cases, InvalidRunError, time_command
from plugins.module_utils.core.types import DebianPackageFile
from plugins.module_utils.system.facts.gather import BoardFacts
from plugins.plugin_utils.store.board_registry import update_board_packages, update_board_record
from plugins.plugin_utils.store.store import Store

# The number of entries, and of registered boards.
SIZES = ((100, 20), (1000, 200))
KEYS_PER_BOARD = 40


def measure_cases() -> Cases:
    for entry_count, board_count in SIZES:
        with tempfile.TemporaryDirectory() as directory:
            store, inventory = Store(Path(directory, "store")), Path(directory, "hosts.json")
            hosts = [f"board{index}" for index in range(board_count)]
            inventory.write_text(json.dumps({"boards": {"hosts": dict.fromkeys(hosts)}}))
            _populate_store(store, entry_count, hosts)
            for action, expected_count in (("list", entry_count), ("prune", entry_count // 2)):
                variables = json.dumps(
                    {"boards_store": str(store.root), "boards_store_prune": action == "prune"}
                )
                timing = time_command(
                    ["ansible-playbook", "-i", inventory, "edgelab.boards.store", "-e", variables]
                )
                if (
                    f"{entry_count} entries" not in timing.output
                    or len(store.list_entries()) != expected_count
                ):
                    raise InvalidRunError(
                        f"The store should have {expected_count} entries:\n{timing.output[-2000:]}"
                    )
                yield f"{action}, {entry_count} entries, {board_count} boards", timing


def _populate_store(store: Store, entry_count: int, hosts: list[str]) -> None:
    """Add `entry_count` entries, and register `hosts` as using half of them."""

    def write_wheel(directory: Path) -> dict[str, object]:
        (directory / f"p{directory.name[:8]}-1.0-py3-none-any.whl").write_bytes(bytes(4096))
        return {}

    all_keys = [store.ensure_entry("wheel", index, write_wheel).key for index in range(entry_count)]
    used_keys = all_keys[: entry_count // 2]
    debs = {
        f"package{index}": DebianPackageFile(url="", name="", sha256=f"{index:064x}")
        for index in range(KEYS_PER_BOARD)
    }
    for index, host in enumerate(hosts):
        keys = [
            used_keys[(index * KEYS_PER_BOARD + offset) % len(used_keys)] for offset in range(KEYS_PER_BOARD)
        ]
        update_board_record(store, host, cast(BoardFacts, {}), installed={"python_env": keys})
        update_board_packages(store, host, "base", list(debs), debs)
