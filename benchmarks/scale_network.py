"""The bytes that a fleet receives, and its times through a link of 100 Mbit/s."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from rig.lab import Lab
from rig.network import get_bridge_name
from rig.shell import AS_ROOT, RigError, run_command

from benchmarks.baseline import Comparison
from benchmarks.provisioning import LABS, open_comparison
from benchmarks.timing import Cases, InvalidRunError

MAX_CONVERGED_KB = 100
# The first that the kernel supports applies. Each shapes the traffic from the controller to all the boards.
QUEUE_DISCIPLINES = {
    "100 Mbit/s with 20 ms of delay": "netem rate 100mbit delay 20ms limit 10000",
    "100 Mbit/s without delay": "tbf rate 100mbit burst 128kb latency 200ms",
}


@contextlib.contextmanager
def shape_link(lab: Lab) -> Iterator[str]:
    """Shape the bridge of `lab` during this block, and yield the link's description."""
    bridge = get_bridge_name(lab.name)
    for description, discipline in QUEUE_DISCIPLINES.items():
        try:
            run_command(*AS_ROOT, "tc", "qdisc", "add", "dev", bridge, "root", *discipline.split())
        except RigError:
            continue
        try:
            yield description
        finally:
            run_command(*AS_ROOT, "tc", "qdisc", "del", "dev", bridge, "root")
        return
    yield "unshaped, since this kernel has neither netem nor tbf"


def _measure_runs(comparison: Comparison, side: str) -> Cases:
    lab, boards = comparison.lab, list(comparison.lab.boards)
    lab.up()
    counter = Path(f"/sys/class/net/{get_bridge_name(lab.name)}/statistics/tx_bytes")
    with shape_link(lab) as link:
        for state in ("new", "converged", "converged and restarted"):
            if state.endswith("restarted"):
                lab.restart()
            start_bytes = int(counter.read_text())
            timing = comparison.time_side(side, boards, must_be_converged=state != "new")
            kilobytes = (int(counter.read_text()) - start_bytes) / 1000 / len(boards)
            yield f"{side}, {len(boards)} {state}, {link}, {kilobytes:,.0f} KB to each board", timing
            if (side, state) == ("collection", "converged") and kilobytes > MAX_CONVERGED_KB:
                raise InvalidRunError(f"A converged board received more than {MAX_CONVERGED_KB} KB.")


def measure_cases(inventory: Path = LABS / "fleet_25.yml") -> Cases:
    with open_comparison(inventory, "nano-001") as comparison:
        for side in ("collection", "pyinfra"):
            yield from _measure_runs(comparison, side)
