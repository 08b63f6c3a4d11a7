"""Runs the controller's delivery of files against the driver, so that each of its calls can get a fault."""

import random
from types import SimpleNamespace
from unittest import mock

from plugins.plugin_utils.settings.settings import Settings
from plugins.plugin_utils.state.host import HostRunState
from plugins.plugin_utils.workflows.delivery import stored_trees, transfer
from plugins.plugin_utils.workflows.delivery.files import deliver_files

FILE_BYTES = 1000


class _DriverBoard:
    """The part of Board that `deliver_files` uses."""

    check_mode = False

    def __init__(self, fleet, driver, settings):
        self.fleet, self.driver, self.settings = fleet, driver, settings
        self.host = driver.board.spec.name
        self.state = HostRunState(self.host)
        self.snapshot = {"facts": {}, "recorded": {}}
        self.connection = SimpleNamespace(upload=self._upload)
        self.query = driver.call_function

    def _upload(self, path):
        remote_path = f"/srv/faults/{path.name}"
        self.fleet.write_file(self.host, remote_path, path.read_bytes())
        return remote_path

    def converge(self, kind, desired_state):
        return self.driver.converge_resource(kind.name, desired_state)

    def is_converged(self, kind, desired_state):
        return False

    def keep_python(self):
        pass


def write_course(directory, version):
    """Write small and large files, of which some are equal in every version and two are equal to each other."""
    (directory / "week").mkdir(parents=True)
    for name, seed, size in (
        ("week/kept", "kept", FILE_BYTES),
        ("week/changed", f"changed {version}", FILE_BYTES),
        ("week/copy", f"changed {version}", FILE_BYTES),
        ("week/other", f"other {version}", FILE_BYTES),
        ("large", f"large {version}", 3 * FILE_BYTES),
    ):
        (directory / name).write_bytes(random.Random(seed).randbytes(size))
    return directory


def deliver_course(fleet, driver, source_directory):
    """Return whether the board changed. The limits are lowered, so that the upload has several batches."""
    variables = {
        "boards_store": str(fleet.directory / "trees"),
        "boards_files": {"course": str(source_directory)},
    }
    with (
        mock.patch.multiple(stored_trees, MIN_UNPACKED_BYTES=2 * FILE_BYTES, MAX_PACK_BYTES=FILE_BYTES),
        mock.patch.object(transfer, "MAX_PACK_BYTES", 2 * FILE_BYTES),
    ):
        return deliver_files(_DriverBoard(fleet, driver, Settings(variables)))[0]["changed"]
