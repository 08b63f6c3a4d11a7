import json
import os
import subprocess
import sys

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.core.errors import ProvisioningError
from ansible_collections.edgelab.boards.plugins.module_utils.resources.tensorrt import private_copy, source
from ansible_collections.edgelab.boards.plugins.module_utils.resources.tensorrt.compiler import Compiler

from tests.unit.tensorrt import shapes
from tests.unit.tensorrt.shapes import SHAPES, generate_header, patch_copy, read_files, write_files

PLAIN = generate_header({"Plain": SHAPES["Plain"]})


@pytest.fixture
def src(tmp_path):
    return write_files(tmp_path / "src", {"NvInfer.h": PLAIN})


@pytest.fixture
def dest(tmp_path):
    return write_files(tmp_path / "dest", {"NvInfer.h": b"previous"})


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_patch_preserves_virtual_calls_for_every_shape(tmp_path, newline):
    shapes.check_every_shape(tmp_path, "g++", newline)


@pytest.mark.parametrize("seed", range(8))
def test_patch_handles_generated_headers(tmp_path, seed):
    shapes.check_patch(tmp_path, *shapes.generate_headers(seed))


@pytest.mark.parametrize(
    ("edited", "expected"),
    [
        (b"virtual ~Plain() {};\n    virtual int make() = 0;", "3,4"),
        (b"virtual int make() = 0;\n    virtual ~Plain() {};", "1,4"),
    ],
)
def test_published_edit_calls_the_wrong_functions(tmp_path, src, edited, expected):
    copy = write_files(tmp_path / "edited", {"NvInfer.h": PLAIN.replace(b"virtual int make() = 0;", edited)})
    assert shapes.call_virtual_methods(src, copy, ["Plain"]) == [expected]


def test_patch_that_changes_a_vtable_is_rejected(src, dest, monkeypatch):
    def insert_virtual_destructor(text, name, end):
        return text[:end] + b"virtual ~%s() {}" % name.encode() + text[end:]

    monkeypatch.setattr(source, "insert_protected_destructor", insert_virtual_destructor)
    with pytest.raises(ProvisioningError, match="would change: Vtable for nvinfer1::Plain;"):
        patch_copy(src, dest)
    assert read_files(dest) == {"NvInfer.h": b"previous"}


def test_subclasses_like_paddles_compile_only_against_the_copy(src, dest):
    patch_copy(src, dest)
    user_source = (
        "struct Helper { virtual ~Helper() {} };\n"
        "struct Derived : nvinfer1::Plain, Helper { int make(); } instance;"
    )
    for directory, status in ((src, 1), (dest, 0)):
        options = ("-fsyntax-only", "-Werror=non-virtual-dtor", "-isystem", directory)
        assert (
            shapes.compile_cxx("g++", f"#include <NvInfer.h>\n{user_source}", *options).returncode == status
        )


def test_warning_is_restored_after_a_silenced_header(src, dest):
    write_files(src, {"NvInfer.h": generate_header({"Friendly": SHAPES["Friendly"]})})
    patch_copy(src, dest)
    text = shapes.generate_includes(dest) + "struct Derived { virtual void f(); };"
    assert "Derived" in shapes.compile_cxx("g++", text, "-fsyntax-only", "-Werror=non-virtual-dtor").stderr


def test_only_tensorrt_headers_are_copied_and_stale_files_are_deleted(src, dest):
    write_files(src, {"NvInfer.h": b'#include "detail/base.h"\n', "detail/base.h": PLAIN, "zlib.h": b"other"})
    write_files(dest, {"NvCaffeParser.h": b"stale"})
    assert patch_copy(src, dest)["patched"] == ["Plain", "PlainSub"]
    assert sorted(read_files(dest)) == ["NvInfer.h", "detail/base.h"]
    assert not patch_copy(src, dest)["changed"]


def test_cuda_headers_are_included_or_reported_missing(tmp_path, src, dest):
    write_files(src, {"NvInfer.h": b"#include <cuda_for_this_test.h>\n" + PLAIN})
    with pytest.raises(ProvisioningError, match="Install the CUDA toolkit"):
        patch_copy(src, dest)
    cuda = write_files(tmp_path / "cuda", {"cuda_for_this_test.h": b"struct External { virtual void f(); };"})
    result = private_copy.ensure_patched_copy(str(src), str(dest), Compiler("g++", [str(cuda)]), False)
    assert result["patched"] == ["Plain", "PlainSub"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"zlib.h": b""}, "contains no TensorRT headers"),
        ({}, "is not a directory"),
        ({"include/NvInfer.h": PLAIN}, r"They are in .*/include: specify that directory"),
        (
            {"NvInfer.h": PLAIN, "NvUtils.h": b"\nint x = ;"},
            r"even unpatched: NvUtils.h:2:9: error: expected",
        ),
        ({"NvInfer.h": b'#include "NvInferRuntime.h"'}, "NvInferRuntime.h: No such file"),
        ({"NvInfer.h": b"<!DOCTYPE html>"}, "do not compile"),
    ],
)
def test_invalid_headers_leave_dest_unchanged(tmp_path, dest, files, message):
    with pytest.raises(ProvisioningError, match=message):
        patch_copy(write_files(tmp_path / "bad", files), dest)
    assert read_files(dest) == {"NvInfer.h": b"previous"}


def test_missing_compiler_is_reported(src, dest):
    with pytest.raises(ProvisioningError, match=r"apt-get install g\+\+"):
        patch_copy(src, dest, "/nowhere/g++")


@pytest.mark.parametrize(
    ("dest_name", "message"),
    [
        ("src", "overlap"),
        ("src/copy", "overlap"),
        (".", "overlap"),
        ("alias", "overlap"),
        ("unmanaged", "contains notes.txt"),
        ("unmanaged/notes.txt", "not a directory"),
    ],
)
def test_dest_that_would_lose_files_is_rejected(tmp_path, src, dest_name, message):
    (tmp_path / "alias").symlink_to(src)
    write_files(tmp_path / "unmanaged", {"notes.txt": b"unmanaged"})
    before = read_files(tmp_path)
    with pytest.raises(ProvisioningError, match=message):
        patch_copy(src, tmp_path / dest_name)
    assert read_files(tmp_path) == before


def test_symlinks_in_dest_are_replaced_not_followed(src, dest):
    (dest / "NvInfer.h").unlink()
    (dest / "NvInfer.h").symlink_to(src / "NvInfer.h")
    patch_copy(src, dest)
    assert read_files(src) == {"NvInfer.h": PLAIN} != read_files(dest)


def test_failed_rename_restores_the_previous_copy(tmp_path, src, dest, monkeypatch):
    def raise_no_space(temporary_path, path):
        raise OSError("no space")

    monkeypatch.setattr(private_copy, "replace_path", raise_no_space)
    with pytest.raises(OSError, match="no space"):
        patch_copy(src, dest)
    assert read_files(dest) == {"NvInfer.h": b"previous"}
    assert sorted(os.listdir(tmp_path)) == ["dest", "src"]


def test_module_supports_check_mode_and_is_idempotent(tmp_path, src):
    dest = tmp_path / "新 copy/include"

    def run_ansible(*options):
        arguments = json.dumps({"src": f"{src}/", "dest": str(dest)})
        command = [sys.executable, "-m", "ansible", "adhoc", "localhost", "-a", arguments, *options]
        command += ["-m", "edgelab.boards.tensorrt_header_patch"]
        environment = {**os.environ, "LANGUAGE": "zh_CN", "ANSIBLE_NOCOLOR": "1"}
        return subprocess.check_output(command, text=True, stdin=subprocess.DEVNULL, env=environment)

    check_output = run_ansible("--check", "--diff")
    assert "CHANGED" in check_output
    assert "+protected:\n+    ~Plain() = default;\n };" in check_output
    assert not dest.parent.exists()
    assert "CHANGED" in run_ansible()
    first_status = (dest / "NvInfer.h").stat()
    second_output = run_ansible()
    assert '"changed": false' in second_output
    assert '"Plain"' in second_output
    assert (dest / "NvInfer.h").stat().st_ctime_ns == first_status.st_ctime_ns
