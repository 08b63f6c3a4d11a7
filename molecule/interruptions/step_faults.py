"""Injects a fault at each point of a resource, and checks the board and the retry."""

import collections
import contextlib
import itertools
import re
from typing import NamedTuple

from interruptions.driver_client import CallFailedError, DriverClient
from interruptions.fleet import Point

from plugins.module_utils.core.files import write_text

# Of a loop with more iterations, only the first, the last and two others get a fault.
MAX_LOOP_ITERATIONS = 6
FALLIBLE_SITES = (
    *("open in", "os.link in", "os.mkdir in", "os.symlink in", "dpkg in"),
    *("cp", "mkdir", "mktemp", "mv", "tar"),
)
# A small file's temporary copy remains if that file is never written again. Nothing reads it.
DELETE_TEMPORARY_FILES = "find /etc /usr/local /opt /var/lib/edgelab -name '.*.edgelab~' ! -type d -delete"
CACHED_FILE_PATTERN = r"/var/cache/edgelab/[0-9a-f]{64}"


class Injection(NamedTuple):
    stage_index: int
    point: Point
    # "kill" or "disk_full"
    fault: str
    power_cut: bool = False
    # Instead of a retry, the resource is removed, or after a removal is created again.
    is_reverted: bool = False


class Baseline(NamedTuple):
    """The result of a stage without a fault."""

    points: list[Point]
    probe_output: str
    snapshot: list[str]


class CycleRunner:
    def __init__(self, fleet, cycle):
        self.fleet, self.cycle, self.stages = fleet, cycle, cycle.stages
        self.driver = DriverClient(fleet.lab[cycle.board_name])
        self.next_index = 0
        self.baselines = []

    def __enter__(self):
        self.driver.start()
        self.driver.run_shell(self.cycle.setup_script)
        # The first iteration starts from an arbitrary state, so it is no baseline.
        for _ in self.stages:
            self._run_next_stage()
        for _ in self.stages:
            self._run_next_stage()
            self.baselines.append(
                Baseline(self.driver.list_points(), self._run_probe(), self._take_snapshot())
            )
        return self

    def __exit__(self, error_type, *_):
        if not error_type:
            while self.next_index:
                self._run_next_stage()
            # Other cycles and runs depend on the shared venv.
            self._run_next_stage()
            self.driver.run_shell(self.cycle.teardown_script)
        self.driver.stop()

    def list_injections(self, rng, power_cut_probability):
        """Return the injections of all stages. A power cut follows a kill with `power_cut_probability`."""
        injections = []
        for index, stage in enumerate(self.stages):
            points = _sample_points(self.baselines[index].points, rng) if stage.is_injectable else []
            assert points or not stage.is_injectable, f"The stage {stage.name} changes nothing."
            for point in points:
                power_cut = rng.random() < power_cut_probability
                injections.append(Injection(index, point, "kill", power_cut=power_cut))
                if point.site.startswith(FALLIBLE_SITES) and not point.path.startswith("/sys"):
                    injections.append(Injection(index, point, "disk_full"))
                if self._is_revertible(index, point) and rng.random() < 1 / 4:
                    injections.append(Injection(index, point, "kill", is_reverted=True))
        return injections

    def _is_revertible(self, stage_index, point):
        """A removal begins once it has written its record. Until then, unset variables keep their values."""
        is_removal = stage_index == len(self.stages) - 1
        points = self.baselines[stage_index].points
        first_write = itertools.takewhile(lambda other: "save_record" in other.site, points)
        return self.cycle.is_removable and not (is_removal and point in first_write)

    def check_injections(self, injections):
        pending = collections.defaultdict(list)
        for injection in injections:
            pending[injection.stage_index].append(injection)
        while any(pending.values()):
            if pending[self.next_index]:
                self._check_injection(pending[self.next_index].pop())
            else:
                self._run_next_stage()

    def _check_injection(self, injection):
        stage = self.stages[self.next_index]
        before, after = self.baselines[self.next_index - 1], self.baselines[self.next_index]
        print(stage.name, injection)
        self.driver.arm_fault(injection.point, injection.fault)
        with contextlib.suppress(CallFailedError):
            stage.apply(self.driver)
        assert self.driver.has_fired(), f"Never fired: {injection}"
        if injection.power_cut:
            self.driver.stop()
            self.fleet.lab.restart(self.cycle.board_name, power_cut=True)
            self.driver.start()
            self.fleet.boot_count += 1
        assert self._run_probe() in (before.probe_output, after.probe_output), injection

        last_index = len(self.stages) - 1
        if injection.is_reverted:
            self.next_index = 0 if self.next_index == last_index else last_index
        stage, expected = self.stages[self.next_index], self.baselines[self.next_index].snapshot
        self._run_next_stage()
        if injection.is_reverted:
            self.driver.run_shell(DELETE_TEMPORARY_FILES)
            # A completely uploaded file stays cached until remove_stacks=all.
            extra_lines = set(self._take_snapshot()) - set(expected)
            self.driver.run_shell(f"rm -f {' '.join(re.findall(CACHED_FILE_PATTERN, ' '.join(extra_lines)))}")
        actual = self._take_snapshot()
        assert actual == expected, (injection, set(actual) ^ set(expected))
        assert not stage.apply(self.driver), f"A third run still changes the board: {injection}"
        self.fleet.passed_injections[f"step: {injection.fault}"] += 1

    def _run_next_stage(self):
        self.driver.arm_fault()
        self.stages[self.next_index].apply(self.driver)
        self.next_index = (self.next_index + 1) % len(self.stages)

    def _run_probe(self):
        return self.fleet.run_as_student(self.cycle.board_name, self.cycle.probe)

    def _take_snapshot(self):
        return [
            line.rpartition(" ")[0] if re.match(self.cycle.volatile_pattern, line) else line
            for line in self.driver.send_command("snapshot")
            if not re.match(self.cycle.ignored_pattern, line)
        ]


def _is_distinct(point):
    """Return False between the creation of a temporary file and its rename, where all faults are equivalent."""
    is_reopened = point.site.startswith(f"open in {write_text.__name__}") and point.count % 2 == 0
    return not is_reopened and not point.site.startswith(f"os.chmod in {write_text.__name__}")


def _sample_points(points, rng):
    points_by_site = collections.defaultdict(list)
    for point in filter(_is_distinct, points):
        points_by_site[point.site].append(point)
    return [*_sample_iterations(iterations, rng) for iterations in points_by_site.values()]


def _sample_iterations(points, rng):
    if len(points) <= MAX_LOOP_ITERATIONS:
        return points
    return [points[0], points[-1], *rng.sample(points[1:-1], 2)]
