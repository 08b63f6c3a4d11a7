"""Recovery from a killed run: its temporary paths and its interrupted dpkg change."""

import os

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.core import paths, temporary_paths
from ansible_collections.edgelab.boards.plugins.module_utils.core.errors import ProvisioningError
from ansible_collections.edgelab.boards.plugins.module_utils.core.files import get_temporary_path
from ansible_collections.edgelab.boards.plugins.module_utils.resources.base import remove_if_empty
from ansible_collections.edgelab.boards.plugins.module_utils.system import dpkg


@pytest.fixture(autouse=True)
def board_paths(tmp_path, monkeypatch):
    monkeypatch.setattr(paths, "STATE", str(tmp_path / "state"))
    monkeypatch.setattr(dpkg, "CHANGE_FILE", str(tmp_path / "state/change"))
    monkeypatch.setattr(dpkg, "JOURNAL", str(tmp_path / "updates"))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_only_abandoned_temporary_path_counts_as_free_and_is_deleted(tmp_path):
    killed, in_use, finished = (tmp_path / name for name in ("killed", "in_use", "finished"))
    if not (child_pid := os.fork()):
        with temporary_paths.track_temporary_path(str(killed)):
            killed.write_bytes(os.urandom(2**20))
            os._exit(0)
    os.waitpid(child_pid, 0)
    with temporary_paths.track_temporary_path(str(finished)):
        finished.write_bytes(os.urandom(2**20))
    with temporary_paths.track_temporary_path(str(in_use)):
        in_use.write_bytes(os.urandom(2**20))
        assert round(temporary_paths.get_abandoned_bytes(tmp_path.stat().st_dev) / 2**20) == 1
        temporary_paths.delete_abandoned_paths()
    assert [path.exists() for path in (killed, in_use, finished)] == [False, True, True]
    assert os.listdir(paths.STATE) == []


def create_packages(*rows):
    return dpkg.parse_packages(
        "".join(f"{name}\tinstall ok {state}\t{version}\t\t-\n" for name, state, version in rows)
    )


@pytest.mark.parametrize(
    ("unfinished", "is_recorded"),
    [
        (("tree", "half-installed", "1"), True),
        (("man-db", "half-configured", "1"), True),
        (("man-db", "half-configured", "2"), False),
        (("unmanaged", "unpacked", "1"), False),
        (("nvidia-l4t-camera", "unpacked", "1"), True),
        (("nvidia-l4t-kernel", "unpacked", "1"), False),
    ],
)
def test_validate_database_accepts_only_recorded_change(monkeypatch, unfinished, is_recorded):
    monkeypatch.setattr(dpkg, "list_packages", lambda: create_packages(("man-db", "installed", "1")))
    with dpkg.record_change(installed=["tree", "nvidia-l4t-camera", "nvidia-l4t-kernel"]):
        monkeypatch.setattr(dpkg, "list_packages", lambda: create_packages(unfinished))
    assert dpkg.load_change()
    if is_recorded:
        dpkg.validate_database(create_packages(unfinished))
    else:
        with pytest.raises(ProvisioningError, match=f"half-configured: {unfinished[0]}"):
            dpkg.validate_database(create_packages(unfinished))


@pytest.mark.parametrize("other_names", [[], [".notes~"]])
def test_temporary_file_does_not_keep_a_directory(tmp_path, other_names):
    (directory := tmp_path / "[releases]").mkdir()
    os.symlink("missing", get_temporary_path(f"{directory}/active"))
    for name in other_names:
        (directory / name).touch()
    remove_if_empty(str(directory))
    assert [path.name for path in tmp_path.glob("*/*")] == other_names
    assert directory.exists() == bool(other_names)
