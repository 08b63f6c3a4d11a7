import queue
import re
import subprocess

import pytest
from ansible.utils.display import Display
from ansible_collections.edgelab.boards.plugins.plugin_utils.core import progress

MIB = 2**20


@pytest.fixture
def lines(monkeypatch):
    printed = queue.Queue()
    for name in ("MIN_INTERVAL_SECONDS", "MAX_INTERVAL_SECONDS", "_RETRY_SECONDS"):
        monkeypatch.setattr(progress, name, 0.001)
    monkeypatch.setattr(Display(), "display", printed.put)
    return printed


def test_innermost_activity_is_printed_as_one_line(lines):
    with progress.track_activity(lambda: "installing"), progress.print_progress("nano"):
        assert re.fullmatch(r"Progress of nano after \d+ s: installing", lines.get(timeout=60))
        with progress.track_activity(lambda: "uploading\n\x1bfile"):
            assert any(
                line.endswith(": uploading  file") for line in iter(lambda: lines.get(timeout=60), None)
            )


def test_task_without_an_activity_prints_nothing(lines):
    with progress.track_activity(lambda: "finished"):
        pass
    with progress.print_progress("nano"), pytest.raises(queue.Empty):
        lines.get(timeout=0.05)


@pytest.mark.parametrize(
    ("done_bytes", "total_bytes", "expected"),
    [
        (50 * MIB, 200 * MIB, "uploading 200 MB, 25% done"),
        (None, 200 * MIB, "uploading 200 MB"),
        (50 * MIB, None, "uploading, 50 MB done"),
        (0, 0, "uploading, 0 MB done"),
    ],
)
def test_transfer_description_has_the_known_sizes(done_bytes, total_bytes, expected):
    assert progress.describe_transfer("uploading", done_bytes, total_bytes) == expected


def test_child_offset_is_read_through_a_symlink(tmp_path):
    (tmp_path / "file").write_bytes(bytes(1000))
    (tmp_path / "symlink").symlink_to(tmp_path / "file")
    with (tmp_path / "file").open("rb", buffering=0) as stream:
        stream.seek(300)
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE, pass_fds=[stream.fileno()]):
            assert progress.read_child_offset(tmp_path / "symlink") == 300
    assert progress.read_child_offset(tmp_path / "symlink") is None
