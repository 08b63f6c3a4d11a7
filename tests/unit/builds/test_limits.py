import io
import json
import os
import tarfile
import tracemalloc
import zipfile

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.builds.jobs import MAX_FAILED_LOG_BYTES
from ansible_collections.edgelab.boards.plugins.module_utils.core.disks import GIB, MIB
from ansible_collections.edgelab.boards.plugins.module_utils.core.errors import ProvisioningError
from ansible_collections.edgelab.boards.plugins.plugin_utils.builds import outputs, source_limits
from ansible_collections.edgelab.boards.plugins.plugin_utils.builds.controller import BuildProcesses
from ansible_collections.edgelab.boards.plugins.plugin_utils.builds.sources import Sources
from ansible_collections.edgelab.boards.plugins.plugin_utils.settings.settings import Settings
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.build import Source

KEY = "a" * 64


def test_only_tail_of_large_log_is_exported(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    jobs = BuildProcesses()
    plan = {"control": f"{jobs.directory}/{KEY}", "tree": str(tmp_path), "request": "", "title": ""}
    plan |= {"steps": [], "distcc": None}
    jobs.prepare_build(plan, None)
    with open(plan["control"] + "/plan.json", "w") as stream:
        json.dump(plan, stream)
    with (tmp_path / "work/attempt.log").open("wb") as attempt:
        attempt.seek(500 * MIB)
        # The log is truncated inside the URL.
        tail = b"me:s3cret@proxy\n".ljust(MAX_FAILED_LOG_BYTES - 9, b"\xff") + b"\nthe end\n"
        attempt.write(b"http://" + tail)
    log = tmp_path / "fetched.log"
    tracemalloc.start()
    outputs._unpack_outputs(jobs.export_outputs(KEY, "")["path"], tmp_path, log)
    error = outputs._attach_log(ProvisioningError("It failed."), log)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert error.details["log"].endswith("\nthe end") and b"s3cret" not in log.read_bytes()
    assert peak < 50 * MIB


def write_oversized_file(path):
    path.touch()
    os.truncate(path, 5 * GIB)


def write_oversized_member(path):
    """Write only a header, so that a check that unpacked it would report truncation instead."""
    member = tarfile.TarInfo("zeros")
    member.size = 17 * GIB
    path.write_bytes(member.tobuf())


def write_too_many_members(path):
    with zipfile.ZipFile(path, "w") as archive:
        for number in range(11):
            archive.writestr(str(number), "")


def write_truncated_archive(path):
    with tarfile.open(path, "w:gz") as archive:
        member = tarfile.TarInfo("noise")
        member.size = MIB
        archive.addfile(member, io.BytesIO(os.urandom(MIB)))
    os.truncate(path, MIB // 2)


@pytest.mark.parametrize(
    ("write_archive", "fragment"),
    [
        (write_oversized_file, "larger than the limit of 4.0 GB"),
        (write_oversized_member, "unpacks to more than the limit of 16.0 GB"),
        (write_too_many_members, "or 10 files"),
        (write_truncated_archive, "not a complete zip or tar archive"),
        (lambda path: path.write_text("<html>Please log in"), "not a complete zip or tar archive"),
    ],
)
def test_invalid_source_archive_is_rejected_and_not_stored(tmp_path, monkeypatch, write_archive, fragment):
    monkeypatch.setattr(source_limits, "MAX_FILE_COUNT", 10)
    write_archive(tmp_path / "fork")
    with pytest.raises(ProvisioningError, match=fragment):
        Sources(Settings({"boards_store": str(tmp_path / "store")})).ensure_source(
            Source("x", file=tmp_path / "fork")
        )
    assert not list(tmp_path.glob("store/entries/*"))
