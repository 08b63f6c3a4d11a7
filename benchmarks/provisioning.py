"""`site` against the baselines: one board and a fleet, new and converged."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rig.lab import Lab

from benchmarks.baseline import Comparison
from benchmarks.floors import time_converged_floor, time_refill_floor
from benchmarks.timing import FLOOR, ROUND_COUNT, Samples

LABS = Path(__file__).with_name("labs")
# One run on such a fleet takes minutes, and already averages over the boards.
LARGE_FLEET_SIZE = 100


@contextmanager
def open_comparison(inventory: Path, *boards: str) -> Iterator[Comparison]:
    """Start the lab of `inventory`, and fill the store with a run of `site` on `boards`, or on all."""
    with Lab(inventory) as lab, tempfile.TemporaryDirectory(prefix="bench") as directory:
        comparison = Comparison(lab, Path(directory))
        comparison.time_side("collection", boards or list(lab.boards))
        comparison.prepare_baseline_files()
        yield comparison


def sample_alternately(
    sides: Sequence[str], time_side: Callable[[str], float], round_count: int = ROUND_COUNT
) -> Samples:
    samples: Samples = {side: [] for side in sides}
    for _ in range(round_count):
        for side in sides:
            samples[side].append(time_side(side))
            print(f"  {side}: {samples[side][-1]:.2f} s", flush=True)
    return samples


def measure_one_board(
    refill_sides: Sequence[str], converged_sides: Sequence[str], inventory: Path = LABS / "board.yml"
) -> tuple[Samples, Samples]:
    """Return the samples on a new board and on a converged one. Each side has a separate board."""
    with open_comparison(inventory, "collection") as comparison:
        lab = comparison.lab

        def time_refill(side: str) -> float:
            lab.recreate(side)
            return comparison.time_side(side, [side]).seconds

        refills = sample_alternately(refill_sides, time_refill)
        refills[FLOOR] = [time_refill_floor(lab, ["collection"])]
        for side in {*converged_sides} - {*refill_sides, "collection"}:
            time_refill(side)
        for side in {*converged_sides, *refill_sides}:
            comparison.check_end_state(side)
        converged = sample_alternately(converged_sides, lambda side: comparison.time_converged(side, [side]))
        return refills, {**converged, FLOOR: [time_converged_floor(lab, ["collection"])]}


def measure_fleet(sides: Sequence[str], inventory: Path) -> Samples:
    """Run `sides` on the same boards, so that each run also shows that their end states are equal."""
    with open_comparison(inventory) as comparison:
        boards = list(comparison.lab.boards)

        def time_side(side: str) -> float:
            return comparison.time_converged(side, boards)

        round_count = ROUND_COUNT if len(boards) < LARGE_FLEET_SIZE else 1
        samples = sample_alternately([side for side in sides if side != "mitogen"], time_side, round_count)
        if "mitogen" in sides:
            # It first uploads its separate copy of the wheels. Each of its runs takes minutes.
            comparison.time_side("mitogen", boards)
            samples |= sample_alternately(["mitogen"], time_side, round_count=1)
        return {**samples, FLOOR: [time_converged_floor(comparison.lab, boards)]}


def measure_fleet_refill(sides: Sequence[str], inventory: Path = LABS / "fleet_25.yml") -> Samples:
    with open_comparison(inventory, "nano-001") as comparison:
        lab, boards = comparison.lab, list(comparison.lab.boards)
        floor_seconds = time_refill_floor(lab, boards)

        def time_refill(side: str) -> float:
            lab.up()
            seconds = comparison.time_side(side, boards).seconds
            comparison.check_end_state(boards[-1])
            return seconds

        return {**sample_alternately(sides, time_refill, round_count=1), FLOOR: [floor_seconds]}
