import hashlib
import os
import random
import shutil
from pathlib import Path

import pytest

from plugins.module_utils.core import disks, paths
from plugins.module_utils.core.errors import ProvisioningError
from plugins.module_utils.operations import delivery
from plugins.module_utils.operations.removal import remove_resource
from plugins.module_utils.resources.base import plan_resource
from plugins.module_utils.resources.delivery import trees
from plugins.plugin_utils.store.store import Store
from plugins.plugin_utils.workflows.delivery import stored_trees, transfer
from plugins.plugin_utils.workflows.store_listing import list_store

FILES = {"course": "course"}
LARGE_BYTES = 20_000


@pytest.fixture(autouse=True)
def course(board, monkeypatch):
    monkeypatch.setattr(stored_trees, "MIN_UNPACKED_BYTES", LARGE_BYTES)
    for module in (stored_trees, transfer):
        monkeypatch.setattr(module, "MAX_PACK_BYTES", 3000)
    for directory in ("course/week 1/empty", "course/.git"):
        os.makedirs(directory)
    for index in range(8):
        Path(f"course/week 1/{index}").write_bytes(random.Random(index).randbytes(1000))
    Path("course/large").write_bytes(bytes(LARGE_BYTES))
    Path("course/run.sh").touch(0o755)
    Path(os.fsdecode(b"course/\xc4\xe3\n")).touch()
    return Path("course")


def read_tree(root):
    return {
        str(path.relative_to(root)): path.is_file() and (path.read_bytes(), os.access(path, os.X_OK))
        for path in root.rglob("*")
        if path.name != ".git"
    }


def test_delivers_directory_file_and_url(board, course):
    sha256 = hashlib.sha256(bytes(LARGE_BYTES)).hexdigest()
    files = FILES | {
        "one": "course/week 1/0",
        "url": {"url": (course / "large").absolute().as_uri(), "sha256": sha256},
    }
    assert board.deliver(files) == ["deliver course", "deliver one", "deliver url"]
    assert read_tree(board.files / "course") == read_tree(course)
    assert not (board.files / "course/.git").exists()
    assert (board.files / "one").read_bytes() == (course / "week 1/0").read_bytes()
    assert (board.files / "url").read_bytes() == bytes(LARGE_BYTES)
    assert (board.deliver(files), board.uploaded_bytes) == ([], 0)


def test_small_download_survives_pruning(board, course):
    url = (course / "run.sh").absolute().as_uri()
    files = {"url": {"url": url, "sha256": hashlib.sha256().hexdigest()}}
    board.deliver(files)
    list_store(Store(board.directory / "store"), prune=True)
    assert board.deliver(files, boards_offline=True) == []


def test_uploads_only_new_content_and_keeps_one_version(board, course):
    board.deliver(FILES)
    (course / "week 1/3").write_bytes(bytes(1000))
    (course / "large").rename(course / "renamed")
    assert board.deliver(FILES) == ["update course"]
    assert 1000 < board.uploaded_bytes < 1100
    assert read_tree(board.files / "course") == read_tree(course)
    assert len(os.listdir(f"{paths.HOME}/trees/files")) == 1


def test_random_edits_converge(board, course):
    rng = random.Random(1)
    for _ in range(15):
        path = course / f"week 1/{rng.randrange(12)}"
        path.unlink(missing_ok=True)
        if rng.random() < 0.8:
            path.write_bytes(rng.choice([b"", b"same", rng.randbytes(LARGE_BYTES)]))
            path.chmod(rng.choice([0o600, 0o755]))
        board.deliver(FILES)
        assert read_tree(board.files / "course") == read_tree(course)


def test_unset_variable_repairs_and_empty_variable_removes(board, course):
    board.deliver(FILES)
    damaged = board.files / "course/week 1/2"
    status = damaged.stat()
    damaged.write_bytes(bytes(1000))
    os.utime(damaged, ns=(status.st_atime_ns, status.st_mtime_ns))
    list_store(Store(board.directory / "store"), prune=True)
    assert board.deliver(None) == ["repair course (course/week 1/2 was changed)"]
    assert read_tree(board.files / "course") == read_tree(course)
    assert board.deliver({}) == ["remove course"]
    assert not os.path.exists(paths.HOME)


def test_failed_switch_keeps_old_version_and_next_run_resumes(board, course, monkeypatch):
    board.deliver(FILES)
    before = read_tree(board.files / "course")
    for index in range(7):
        (course / f"new {index}").write_bytes(bytes([index + 1]) * 1000)
    (course / "large").write_bytes(b"x" * LARGE_BYTES)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(trees, "replace_symlink", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        board.deliver(FILES)
    assert read_tree(board.files / "course") == before
    assert board.deliver(FILES) == ["update course"]
    # Only the small files of the last batch are uploaded again.
    assert board.uploaded_bytes < 3200
    assert read_tree(board.files / "course") == read_tree(course)
    assert len(os.listdir(f"{paths.HOME}/trees/files")) == 1


def test_interrupted_removal_deletes_empty_directories_when_repeated(board, monkeypatch):
    board.deliver(FILES)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(trees, "remove_if_empty", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        remove_resource("files", False)
    remove_resource("files", False)
    assert not os.path.exists(paths.HOME)


@pytest.mark.parametrize("has_duplicate", [False, True])
def test_next_run_reads_no_delivered_file(board, monkeypatch, has_duplicate):
    """A ctime that the manifest lacks would cause the file to be hashed, and the board not to be converged."""
    monkeypatch.setattr(transfer, "MAX_PACK_BYTES", 10**6)
    files = {"a": "course/week 1", "b": "course/week 1/0" if has_duplicate else "course/run.sh"}
    board.deliver(files)
    resource, _, steps = plan_resource(trees.DeliveredFiles, board.snapshot["recorded"]["files"])
    assert not steps and not resource.is_record_stale()
    assert (board.files / "b").stat().st_nlink == 1 + has_duplicate


def test_empty_variable_does_not_contact_board_without_record(board):
    board.query = board.converge = None
    assert board.deliver({}) == []


def test_unmanaged_files_are_never_replaced_or_removed(board):
    board.deliver(FILES)
    (board.files / "notes").write_text("the admin's")
    with pytest.raises(ProvisioningError, match="did not create it"):
        board.deliver({"notes": "course"})
    remove_resource("files", check_mode=False)
    assert read_tree(Path(paths.HOME)) == {"files": False, "files/notes": (b"the admin's", False)}


def test_corrupt_store_entry_is_replaced(board, course):
    board.deliver(FILES)
    remove_resource("files", check_mode=False)
    next(board.directory.glob("store/entries/*/content")).write_bytes(b"x" * LARGE_BYTES)
    board.deliver(FILES)
    assert read_tree(board.files / "course") == read_tree(course)


def test_full_disk_is_rejected_before_any_upload(board, monkeypatch):
    monkeypatch.setattr(delivery, "get_disk", lambda _: disks.Disk("/", "ext4", disks.RESERVED_BYTES + 1000))
    with pytest.raises(ProvisioningError, match=r"Too little disk.*boards_files"):
        board.deliver(FILES)
    assert board.uploaded_bytes == 0


def test_check_mode_stores_nothing(board):
    board.check_mode = True
    assert board.deliver(FILES) == ["deliver course"]
    assert not (board.directory / "store/entries").exists() and not board.files.exists()


def test_missing_path_is_taken_from_store_only_offline(board, course):
    board.deliver(FILES)
    remove_resource("files", check_mode=False)
    shutil.rmtree(course)
    with pytest.raises(ProvisioningError, match="does not exist on the controller"):
        board.deliver(FILES)
    assert board.deliver(FILES, boards_offline=True) == ["deliver course"]


@pytest.mark.parametrize(
    ("target", "message"), [("../secret", "outside"), (".", "contains it"), ("no", "cannot be read")]
)
def test_rejects_symlink(board, course, target, message):
    Path("secret").touch()
    (course / "link").symlink_to(target)
    with pytest.raises(ProvisioningError, match=message):
        board.deliver(FILES)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["course"], "is not a dictionary"),
        ({"../etc": "course"}, "is not a valid file name"),
        ({1.10: "course"}, "in quotes"),
        ({"a": None}, "either a path or a url"),
        ({"a": "http://127.0.0.1:9/a"}, "needs a checksum"),
        ({"a": {"pth": "course"}}, "Did you mean path"),
        ({"a": {"path": "course/large", "sha256": "0" * 64}}, "has the checksum"),
        ({"a": "."}, "contains the store"),
    ],
)
def test_rejects_invalid_value(board, files, message):
    with pytest.raises(ProvisioningError, match=message):
        board.deliver(files)
