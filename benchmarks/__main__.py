"""Measures the rows of docs/performance.md. ONLY names some of them, separated by commas."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

from rig.shell import RigError

from benchmarks import (
    cuda_helpers,
    delivery,
    helper,
    large_refill,
    provisioning,
    scale_boards,
    scale_features,
    scale_logs,
    scale_network,
    scale_stacks,
    scale_store,
    scale_wheels,
    verify,
)
from benchmarks.timing import FLOOR, MAX_PROCESS_MB, Cases, InvalidRunError, Samples

OUTPUT_DIRECTORY = Path(__file__).with_name("out")


class Row(NamedTuple):
    workload: str
    baseline: str
    min_speedup: float
    # A row with several numbers of boards has the lowest of their ratios.
    fleet_sizes: tuple[int, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.workload}_vs_{self.baseline}"

    @property
    def cases(self) -> list[str]:
        return [f"{self.workload}_{size}" for size in self.fleet_sizes] or [self.workload]


ROWS = (
    Row("converged", "pyinfra", 3),
    Row("converged", "mitogen", 2),
    Row("fleet", "pyinfra", 4, (25, 100)),
    Row("fleet", "mitogen", 2, (100,)),
    Row("refill", "pyinfra", 3),
    Row("refill", "mitogen", 1.5),
    Row("fleet_refill", "pyinfra", 4),
    Row("large_refill", "uv", 1.5),
    Row("helper", "alone", 3),
    Row("verify", "auditwheel", 10),
    Row("small_files", "copy", 30),
    # At most 1.5 times the time of rsync.
    Row("many_files", "rsync", 0.67),
    Row("large_file", "rsync", 0.67),
)
# These have only a memory limit, and run only when named.
SCALE_BENCHMARKS: dict[str, Callable[[], Cases]] = {
    "scale_boards": scale_boards.measure_cases,
    "scale_features": scale_features.measure_cases,
    "scale_network": scale_network.measure_cases,
    "scale_stacks": scale_stacks.measure_cases,
    "scale_helper": helper.measure_short_build,
    "scale_logs": scale_logs.measure_cases,
    "scale_store": scale_store.measure_cases,
    "scale_wheels": scale_wheels.measure_cases,
}


def measure_workloads(rows: list[Row]) -> Iterator[tuple[str, Samples]]:
    def list_sides(case: str) -> list[str]:
        baselines = [row.baseline for row in rows if case in row.cases]
        return ["collection", *baselines] if baselines else []

    if list_sides("verify"):
        yield "verify", verify.measure_sides()
    for name, workload in delivery.WORKLOADS.items():
        if list_sides(name):
            yield name, delivery.measure_sides(workload, list_sides(name))
    if list_sides("helper"):
        yield "helper", helper.measure_sides()
    if list_sides("refill") or list_sides("converged"):
        samples = provisioning.measure_one_board(list_sides("refill"), list_sides("converged"))
        yield from zip(("refill", "converged"), samples, strict=True)
    for case in ("fleet_25", "fleet_100"):
        if list_sides(case):
            yield case, provisioning.measure_fleet(list_sides(case), provisioning.LABS / f"{case}.yml")
    if list_sides("fleet_refill"):
        yield "fleet_refill", provisioning.measure_fleet_refill(list_sides("fleet_refill"))
    if list_sides("large_refill"):
        yield "large_refill", large_refill.measure_sides(list_sides("large_refill"))


def format_seconds(seconds: list[float]) -> str:
    return f"{median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})"


def run_comparisons(rows: list[Row]) -> bool:
    ratios: dict[str, float] = {}
    OUTPUT_DIRECTORY.mkdir(exist_ok=True)
    for case, samples in measure_workloads(rows):
        for row in (row for row in rows if case in row.cases):
            seconds, baseline_seconds = samples["collection"], samples[row.baseline]
            ratio = round(median(baseline_seconds) / median(seconds), 2)
            ratios[row.name] = min(ratio, ratios.get(row.name, ratio))
            summary = f"{ratio}x, goal {row.min_speedup}x{'' if ratio >= row.min_speedup else ', MISSED'}"
            times = f"Collection {format_seconds(seconds)}, {row.baseline} {format_seconds(baseline_seconds)}"
            for floor_seconds in samples.get(FLOOR, []):
                multiple = median(seconds) / floor_seconds
                times += f". The collection takes {multiple:.1f} times the floor of {floor_seconds:.2f} s"
            print(f"{case}_vs_{row.baseline}: {summary}. {times}", flush=True)
        # After each part, since the next may take long or fail.
        (OUTPUT_DIRECTORY / "results.json").write_text(json.dumps(ratios, indent=1) + "\n")
    return all(ratios[row.name] >= row.min_speedup for row in rows)


def run_scale_benchmark(name: str) -> bool:
    peak_mb = 0.0
    for case, timing in SCALE_BENCHMARKS[name]():
        print(f"{name}: {case}: {timing.seconds:.1f} s, {timing.peak_mb:.0f} MB", flush=True)
        peak_mb = max(peak_mb, timing.peak_mb)
    return peak_mb <= MAX_PROCESS_MB


def main() -> int:
    names = os.environ.get("ONLY", "").replace(",", " ").split() or [row.name for row in ROWS]
    available = [*(row.name for row in ROWS), *SCALE_BENCHMARKS, "cuda_helpers"]
    if unknown := [name for name in names if name not in available]:
        raise InvalidRunError(f"There is no benchmark {unknown[0]}. Choose from: {', '.join(available)}.")
    goals_met = [
        run_comparisons([row for row in ROWS if row.name in names]),
        *(run_scale_benchmark(name) for name in names if name in SCALE_BENCHMARKS),
        "cuda_helpers" not in names or cuda_helpers.run_benchmark(),
    ]
    return 0 if all(goals_met) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (InvalidRunError, RigError) as error:
        sys.exit(str(error))
