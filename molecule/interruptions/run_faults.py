"""Faults in real runs of `site`. A board pauses at a seeded point, so that the fault occurs during a change."""

import contextlib
import os
import re
import shutil
import signal
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from interruptions.fleet import Fleet
from rig.playbook import BackgroundRun
from rig.shell import AS_ROOT, run_command

TIMEOUT_SECONDS = 600
GENERATIONS = "/opt/edgelab/generations"
DPKG_LOCKER = """
import fcntl, pathlib, time
lock = open("/var/lib/dpkg/lock-frontend", "w")
fcntl.lockf(lock, fcntl.LOCK_EX)
pathlib.Path("/run/locked").touch()
time.sleep(3600)
"""
LIST_STALE_FILES = f"""
ls {GENERATIONS} | sed 1,2d
find /var/cache/edgelab /var/lib/edgelab* -name '*.edgelab~' -o -name 'draft-*'
"""


class BoardFault(NamedTuple):
    # Called when the board has paused. None if the fault exists before the run.
    trigger: Callable[[], object] | None
    # Matches the board's row of the table.
    expected_row: str


def get_table_row(result, board_name):
    table = result.output.rpartition("\nBOARD ")[2].partition("\n\n")[0]
    (row,) = re.findall(rf"(?m)^{board_name} .*(?:\n .*)*", table)
    return " ".join(row.split())


def changes_venv_or_swap(point):
    return point.resource_module.startswith(("resources.venv.", "resources.swap"))


class UpgradeRunner:
    """Each public `check_` method requests a new version, injects faults, and ends with `_check_recovery`."""

    def __init__(self, fleet: Fleet, rng):
        self.fleet, self.lab, self.rng = fleet, fleet.lab, rng
        self.installed_versions = {name: fleet.run_as_student(name) for name in fleet.board_names}

    def check_board_faults(self, injectors):
        """Run `site` once with `injectors`, by board name. The other boards must get the new version."""
        extra_vars = self.fleet.publish_next_version()
        with contextlib.ExitStack() as stack, ThreadPoolExecutor(len(injectors)) as pool:
            faults = {name: stack.enter_context(inject(self, name)) for name, inject in injectors.items()}
            site_run = self._start_site(extra_vars)
            list(pool.map(lambda name: self._trigger_fault(site_run, name, faults[name].trigger), faults))
            result = site_run.wait_for_result(TIMEOUT_SECONDS)
            assert result.rc == 2
            for name in self.fleet.board_names:
                expected_row = faults[name].expected_row if name in faults else " changed "
                assert re.search(expected_row, get_table_row(result, name)), name
        healthy_names = set(self.fleet.board_names) - set(faults)
        assert {self.fleet.run_as_student(name) for name in healthy_names} <= {str(self.fleet.version)}
        self._check_recovery(
            extra_vars, [inject.__name__.removeprefix("inject_") for inject in injectors.values()]
        )

    def check_killed_controller(self):
        extra_vars, board_name = self.fleet.publish_next_version(), self.rng.choice(self.fleet.board_names)
        self.set_breakpoint(board_name)
        site_run = self._start_site(extra_vars)
        self._trigger_fault(site_run, board_name, site_run.kill)
        assert site_run.wait_for_result(TIMEOUT_SECONDS).rc == -signal.SIGKILL
        self._check_recovery(extra_vars, ["killed_controller"])

    def check_concurrent_runs(self, same_variables):
        """Start a second run, which reaches a board while the first is changing it."""
        first_vars, board_name = self.fleet.publish_next_version(), self.rng.choice(self.fleet.board_names)
        second_vars = first_vars if same_variables else self.fleet.publish_next_version()
        self.set_breakpoint(board_name, lambda point: point.path.startswith(GENERATIONS))
        first_run = self._start_site(first_vars)
        self._wait_for_marker(first_run, board_name, "fired")
        second_run = self._start_site(second_vars)
        self._wait_for_marker(second_run, board_name, "lock-contended")
        self.lab[board_name].run("touch /run/faults/resume")
        assert [
            first_run.wait_for_result(TIMEOUT_SECONDS).rc,
            second_run.wait_for_result(TIMEOUT_SECONDS).rc,
        ] == [0, 0]
        self._check_recovery(second_vars, ["concurrent_runs"], other_versions=[str(self.fleet.version - 1)])

    def check_full_store(self):
        """Fill the file system that the store and the reports share."""
        extra_vars = self.fleet.publish_next_version()
        with _move_to_tmpfs(self.fleet.store.parent) as fill_disk:
            fill_disk()
            result = self.fleet.run_site(extra_vars)
            assert result.rc == 2
            assert "The report cannot be written" in result.output
            assert all("set boards_store" in get_table_row(result, name) for name in self.fleet.board_names)
        self._check_recovery(extra_vars, ["full_store"])

    def check_full_run_directory(self):
        extra_vars, board_name = self.fleet.publish_next_version(), self.rng.choice(self.fleet.board_names)
        self.set_breakpoint(board_name)
        with _move_to_tmpfs(self.fleet.local_temp_directory) as fill_disk:
            site_run = self._start_site(extra_vars)
            self._trigger_fault(site_run, board_name, fill_disk)
            result = site_run.wait_for_result(TIMEOUT_SECONDS)
        assert result.rc != 0
        assert "No space left" in result.output
        self._check_recovery(extra_vars, ["full_run_directory"])

    def check_flipped_bits(self):
        """Corrupt an uncached wheel, a manifest, verification results and a board file. One run repairs them."""
        store = self.fleet.store
        (pip_wheel,), (numpy_wheel,) = store.glob("entries/*/pip-*.whl"), store.glob("entries/*/numpy-*.whl")
        verification_results = sorted(store.glob("passed/*"))
        board_file = self.rng.choice(sorted(store.glob("boards/*")))
        for path in (pip_wheel, numpy_wheel.with_name("manifest.json"), *verification_results, board_file):
            content = bytearray(path.read_bytes())
            content[self.rng.randrange(len(content))] ^= 1 << self.rng.randrange(8)
            path.write_bytes(content)
        self.fleet.run_on_all_boards("rm -r /var/cache/edgelab")
        self._check_recovery(self.fleet.publish_next_version(), ["flipped_bit"] * 4)
        assert {path.name for path in store.glob("damaged/*/*.whl")} == {pip_wheel.name, numpy_wheel.name}
        shutil.rmtree(store / "damaged")

    def set_breakpoint(self, board_name, predicate=changes_venv_or_swap):
        """Make the board pause at a random point of the last captured run that satisfies `predicate`."""
        points = self.fleet.captured_runs[-1][board_name].points
        point = self.rng.choice([point for point in points if point.count == 1 and predicate(point)])
        print(board_name, "pauses at", point)
        self.fleet.set_breakpoint(board_name, point)

    def _start_site(self, extra_vars) -> BackgroundRun:
        return BackgroundRun(self.fleet.create_site_command(extra_vars))

    def _trigger_fault(self, site_run, board_name, trigger):
        if trigger:
            self._wait_for_marker(site_run, board_name, "fired")
            trigger()
            self.lab[board_name].run("[ ! -d /run/faults ] || touch /run/faults/resume")

    def _wait_for_marker(self, site_run: BackgroundRun, board_name, marker):
        script = f"timeout 3 sh -c 'until [ -e /run/faults/{marker} ]; do sleep 0.2; done'"
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while self.lab[board_name].run(script, check=False).returncode:
            assert site_run.is_running() and time.monotonic() < deadline, (
                f"{board_name} never created {marker}. site exited with {site_run.wait_for_result(TIMEOUT_SECONDS).rc}."
            )

    def _check_recovery(self, extra_vars, fault_names, other_versions=()):
        new_version = str(self.fleet.version)
        for name in self.fleet.board_names:
            allowed_versions = (self.installed_versions[name], new_version, *other_versions)
            assert self.fleet.run_as_student(name) in allowed_versions, name
        assert self.fleet.run_site(extra_vars).rc == 0
        self.fleet.run_on_all_boards("rm -rf /run/faults")
        rerun = self.fleet.run_site(extra_vars)
        assert rerun.rc == 0
        assert {counts["changed"] for counts in rerun.recap.values()} == {0}
        for name in self.fleet.board_names:
            assert self.fleet.run_as_student(name) == new_version
            assert self.lab[name].run(LIST_STALE_FILES).stdout == ""
            du_output = self.lab[name].run("du -m --apparent-size /var/lib/edgelab-swap/swapfile").stdout
            assert f"{du_output.split()[0]}M" == extra_vars["swap_size"]
        self.installed_versions = dict.fromkeys(self.fleet.board_names, new_version)
        self.fleet.passed_injections.update(fault_names)


@contextlib.contextmanager
def inject_connection_loss(runner, board_name):
    board = runner.lab[board_name]
    runner.set_breakpoint(board_name)
    yield BoardFault(lambda: board.run("kill -9 $(pgrep -f '^sshd: lab')"), "FAILED .*cause:")


@contextlib.contextmanager
def inject_power_cut(runner, board_name):
    runner.set_breakpoint(board_name)
    yield BoardFault(lambda: runner.lab.restart(board_name, power_cut=True), "FAILED .*cause:")


@contextlib.contextmanager
def inject_full_disk(runner, board_name):
    """Move the venvs to a tmpfs, which the trigger shrinks to its used size."""
    board = runner.lab[board_name]
    runner.set_breakpoint(
        board_name, lambda point: point.path.startswith(GENERATIONS) and point.site.startswith("os.mkdir")
    )
    board.run(
        f"cp -a {GENERATIONS} /srv/backup && mount -t tmpfs -o size=2g,mode=755 small {GENERATIONS} && "
        f"cp -a /srv/backup/. {GENERATIONS} && rm -r /srv/backup"
    )
    shrink_script = (
        f"mount -o remount,size=$(df -k --output=used {GENERATIONS} | tail -n 1 | tr -d ' ')k {GENERATIONS}"
    )
    try:
        yield BoardFault(lambda: board.run(shrink_script), "FAILED .*No space left")
    finally:
        board.run(f"cp -a {GENERATIONS} /srv/backup && umount {GENERATIONS} && rm -r {GENERATIONS}")
        board.run(f"mv /srv/backup {GENERATIONS}")


@contextlib.contextmanager
def inject_truncated_upload(runner, board_name):
    runner.set_breakpoint(
        board_name, lambda point: point.site.startswith("open in") and point.path.endswith(".tar")
    )
    # An offset inside the first member, whose content follows its headers.
    script = f"truncate -s {1536 + runner.rng.randrange(200)} /home/lab/.ansible/tmp/*/*.tar"
    yield BoardFault(lambda: runner.lab[board_name].run(script), "FAILED .*upload was truncated")


@contextlib.contextmanager
def inject_dpkg_lock(runner, board_name):
    board = runner.lab[board_name]
    board.run(
        f"systemd-run --unit=locker python3 -c '{DPKG_LOCKER}'; until rm /run/locked; do sleep 0.1; done"
    )
    try:
        yield BoardFault(None, "FAILED .*has held the dpkg lock")
    finally:
        board.run("systemctl stop locker")


@contextlib.contextmanager
def inject_power_off(runner, board_name):
    runner.lab[board_name].stop(power_cut=True)
    try:
        yield BoardFault(None, "FAILED .*cannot be reached")
    finally:
        runner.lab[board_name].start()


@contextlib.contextmanager
def _move_to_tmpfs(directory):
    """Move the controller's `directory` to a tmpfs, and yield a function that uses up its free space."""
    backup = directory.with_name("backup")
    directory.rename(backup)
    directory.mkdir()
    run_command(*AS_ROOT, "mount", "-t", "tmpfs", "-o", f"size=512m,uid={os.getuid()}", "small", directory)

    def fill_disk():
        run_command(
            *AS_ROOT, "mount", "-o", f"remount,size={shutil.disk_usage(directory).used + 4096}", directory
        )
        with contextlib.suppress(OSError):
            (directory / "padding").write_bytes(bytes(1024**2))

    try:
        shutil.copytree(backup, directory, dirs_exist_ok=True)
        shutil.rmtree(backup)
        yield fill_disk
    finally:
        shutil.copytree(directory, backup, ignore=shutil.ignore_patterns("padding"), dirs_exist_ok=True)
        run_command(*AS_ROOT, "umount", "--lazy", directory)
        backup.rename(directory)
