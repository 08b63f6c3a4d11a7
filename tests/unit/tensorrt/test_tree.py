import os
import shutil
import subprocess

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.core import files, paths
from ansible_collections.edgelab.boards.plugins.module_utils.core.errors import ProvisioningError
from ansible_collections.edgelab.boards.plugins.module_utils.resources.base import converge
from ansible_collections.edgelab.boards.plugins.module_utils.resources.tensorrt import tree
from ansible_collections.edgelab.boards.plugins.module_utils.system.facts import nvidia


class Board:
    def __init__(self, directory, install_release):
        self.directory, self.install_release, self.root = (
            directory,
            install_release,
            directory / "opt/tensorrt",
        )
        self.install_version("8.2.1")

    def install_version(self, version):
        self.include, self.lib = self.install_release(version, self.directory)

    def find_tensorrt(self, triplet):
        version = nvidia.read_tensorrt_version(str(self.include))
        return version and nvidia.TensorrtInstallation(version, str(self.include), str(self.lib))

    def converge_tree(self, check_mode=False):
        return converge(tree.TensorrtTree, {"root": str(self.root)}, check_mode)

    def read_ctimes(self):
        return {path: path.lstat().st_ctime_ns for path in self.root.rglob("*")}


@pytest.fixture
def board(tmp_path, install_release, monkeypatch):
    board = Board(tmp_path, install_release)
    for name in ("STATE", "RECORDS", "LOCK"):
        monkeypatch.setattr(paths, name, str(tmp_path) + getattr(paths, name))
    monkeypatch.setattr(tree, "find_tensorrt", board.find_tensorrt)
    monkeypatch.setattr(tree, "require_protected_path", lambda path: None)  # anyone can write to /tmp
    return board


@pytest.fixture
def converged_board(board):
    board.converge_tree()
    return board


@pytest.mark.parametrize("version", ["5.1.6", "6.0.1", "7.1.3", "8.2.1", "10.3.0", "10.13.2"])
def test_tree_has_the_headers_and_symlink_chains_of_each_release(board, version):
    board.install_version(version)
    (board.lib / "libnvjpeg.so").touch()
    assert board.converge_tree()["outputs"]["version"] == version
    assert sorted(os.listdir(board.root / "include")) == sorted(os.listdir(board.include))
    names = set(os.listdir(board.lib)) - {"stubs", "libnvinfer_static.a", "libnvjpeg.so"}
    assert {name: os.readlink(board.root / "lib" / name) for name in os.listdir(board.root / "lib")} == {
        name: os.readlink(board.lib / name) if (board.lib / name).is_symlink() else str(board.lib / name)
        for name in names
    }
    assert (board.root / "current").stat().st_mode & 0o777 == 0o755


def test_converged_tree_starts_no_process(converged_board, monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", None)
    result = converged_board.converge_tree()
    assert (result["changed"], result["outputs"]["patched"]) == (False, ["IOutputAllocator"])


def test_check_mode_writes_nothing(board):
    assert board.converge_tree(check_mode=True)["steps"] == [f"build {board.root} from TensorRT 8.2.1"]
    assert os.listdir(board.directory) == ["usr"]


def test_upgrade_rebuilds_the_tree(converged_board):
    converged_board.install_version("10.3.0")
    assert converged_board.converge_tree()["outputs"]["version"] == "10.3.0"
    assert not (converged_board.root / "include/NvCaffeParser.h").exists()
    assert (converged_board.root / "lib/libnvinfer.so").resolve().name == "libnvinfer.so.10.3.0"
    assert len(os.listdir(converged_board.root)) == 4


def edit_preserving_mtime(path):
    before = path.stat()
    path.write_text(path.read_text().replace("A ", "a ", 1))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "change",
    [
        lambda board: edit_preserving_mtime(board.include / "NvInfer.h"),
        lambda board: (board.include / "NvInferNew.h").touch(),
        lambda board: (board.lib / "libnvparsers.so.8.2.1").unlink(),
        lambda board: edit_preserving_mtime(board.root / "include/NvInfer.h"),
        lambda board: (board.root / "lib/libnvinfer.so.8").unlink(),
        lambda board: (board.root / "include").unlink(),
        lambda board: shutil.rmtree((board.root / "current").resolve()),
        lambda board: shutil.rmtree(paths.RECORDS),
    ],
)
def test_modified_source_or_tree_is_rebuilt_once(converged_board, change):
    change(converged_board)
    assert [converged_board.converge_tree()["changed"] for _ in range(2)] == [True, False]
    assert (converged_board.root / "include/NvInfer.h").read_text() == (
        converged_board.include / "NvInfer.h"
    ).read_text()
    assert all(path.exists() for path in (converged_board.root / "lib").iterdir())


def apply_published_edit(board):
    path = board.include / "NvInferRuntime.h"
    path.write_text(
        path.read_text().replace(
            "virtual void notify", "virtual ~IOutputAllocator() {};\nvirtual void notify"
        )
    )


def symlink_stub(board):
    files.replace_symlink(str(board.lib / "libnvinfer.so"), "stubs/libnvinfer.so")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (apply_published_edit, "IOutputAllocator shifts the vtable"),
        (symlink_stub, "resolves to no real library"),
        (lambda board: (board.include / "NvUtils.h").write_text("broken"), "do not compile"),
        (lambda board: (board.lib / "libnvinfer.so.8.2.1").write_bytes(b"\0" * 99), "does not build against"),
        (
            lambda board: (board.lib / "libnvinfer.so.8").unlink(),
            "libnvinfer.so.8: cannot open shared object",
        ),
        (
            lambda board: shutil.copy(board.lib / "stubs/libnvinfer.so", board.lib / "libnvinfer.so.8.2.1"),
            r"TensorRT 8.2.1 \(number 8201\), but .*libnvinfer.so.8.2.1 reports 0",
        ),
        (lambda board: shutil.rmtree(board.include), "has no TensorRT headers"),
    ],
)
def test_failure_leaves_the_previous_tree_unchanged(converged_board, change, message):
    before = converged_board.read_ctimes()
    change(converged_board)
    with pytest.raises(ProvisioningError, match=message):
        converged_board.converge_tree()
    assert converged_board.read_ctimes() == before


def test_check_mode_reports_a_manual_edit(board):
    apply_published_edit(board)
    with pytest.raises(ProvisioningError, match="edited by hand"):
        board.converge_tree(check_mode=True)


@pytest.mark.parametrize("name", ["notes.txt", "include/NvInfer.h", ".hidden"])
def test_root_with_unmanaged_files_is_rejected(board, name):
    files.write_text(str(board.root / name), "unmanaged")
    before = board.read_ctimes()
    with pytest.raises(ProvisioningError, match="did not create"):
        board.converge_tree()
    assert board.read_ctimes() == before


def test_unmanaged_files_in_the_tree_are_never_deleted(converged_board):
    (converged_board.root / "notes.txt").touch()
    (converged_board.root / "lib/libunmanaged.so").touch()
    assert not converged_board.converge_tree()["changed"]
    converged_board.install_version("10.3.0")
    with pytest.raises(ProvisioningError, match=r"libunmanaged\.so, which this collection did not create"):
        converged_board.converge_tree()
    (converged_board.root / "lib/libunmanaged.so").unlink()
    assert converged_board.converge_tree()["changed"]
    assert (converged_board.root / "notes.txt").exists()


def test_previous_root_and_interrupted_generation_are_deleted(converged_board):
    previous_root, converged_board.root = converged_board.root, converged_board.directory / "新 root, too"
    (previous_root / "notes.txt").touch()
    (converged_board.root / ".generation-interrupted").mkdir(parents=True)
    assert [converged_board.converge_tree()["changed"] for _ in range(2)] == [True, False]
    assert os.listdir(previous_root) == ["notes.txt"]
    assert len(os.listdir(converged_board.root)) == 4


def test_relative_or_user_writable_root_is_rejected(board, monkeypatch):
    with pytest.raises(ProvisioningError, match="is not absolute"):
        converge(tree.TensorrtTree, {"root": "tensorrt"}, False)
    monkeypatch.setattr(tree, "require_protected_path", files.require_protected_path)
    board.directory.chmod(0o777)
    with pytest.raises(ProvisioningError, match="Ordinary users can write"):
        board.converge_tree()
