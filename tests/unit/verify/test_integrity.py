import hashlib
import os
import random
import struct
import zipfile

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.core.errors import ProvisioningError
from ansible_collections.edgelab.boards.plugins.plugin_utils.verification import members
from ansible_collections.edgelab.boards.plugins.plugin_utils.verification.wheel import verify_wheel

from tests.unit.verify.builders import NANO, create_elf, create_wheel, get_failed_checks, join_messages

FILES = {"demo/__init__.py": b"answer = 42\n", "demo/_core.so": create_elf(module="_core")}
RECORD = "demo-1.0.dist-info/RECORD"


def test_valid_wheel_passes_with_metadata(tmp_path):
    path = create_wheel(tmp_path, FILES, name="My_Demo", metadata="Requires-Dist: numpy (>=1.16)\n")
    result = verify_wheel(path, NANO)
    assert result.errors == result.warnings == result.unchecked == []
    assert (result.name, result.version, result.requires_dist) == ("my-demo", "1.0", ["numpy (>=1.16)"])
    with zipfile.ZipFile(path) as archive:
        assert result.unpacked_size == sum(len(archive.read(name)) for name in archive.namelist())


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"demo/__init__.py": b"answer = 43\n"}, "differ from their hashes in RECORD: demo/__init__.py"),
        ({"demo/__init__.py": None}, "missing: demo/__init__.py"),
        ({"extra.pth": b"x"}, "not listed in RECORD: extra.pth"),
        ({RECORD: None}, "RECORD is missing"),
        ({"demo-1.0.dist-info/METADATA": None}, "METADATA is missing"),
        ({"demo-1.0.dist-info/WHEEL": b""}, "WHEEL has no Wheel-Version"),
        ({"other-1.dist-info/METADATA": b""}, "several .dist-info"),
        ({"demo/\x1b[2J": b""}, r"demo/\x1b[2J"),
    ],
)
def test_record_errors(tmp_path, overrides, cause):
    result = verify_wheel(create_wheel(tmp_path, FILES, overrides=overrides), NANO)
    assert get_failed_checks(result) == {"integrity"}
    assert cause in join_messages(result.errors)


@pytest.mark.parametrize("name", ["../x.py", "demo/../../x.py", "/etc/x", "..\\x.py", "C:/x.py"])
def test_path_traversal_is_rejected(tmp_path, name):
    assert "escape the destination" in join_messages(
        verify_wheel(create_wheel(tmp_path, {name: b""}), NANO).errors
    )


def test_duplicate_member_is_hashed(tmp_path):
    path = create_wheel(tmp_path, FILES)
    with zipfile.ZipFile(path, "a") as archive, pytest.warns(UserWarning, match="Duplicate"):
        archive.writestr("demo/__init__.py", "answer = 43\n")
    assert "differ" in join_messages(verify_wheel(path, NANO).errors)


def test_nonstandard_record_is_accepted(tmp_path):
    with zipfile.ZipFile(create_wheel(tmp_path, FILES)) as archive:
        record = archive.read(RECORD).decode().replace("demo/", "demo\\").replace("\n", "\r\n")
    record += f'"demo/a,b.txt",sha256={hashlib.sha256(b"x").hexdigest()},1\n\n'
    overrides = {RECORD: record.encode(), "demo/a,b.txt": b"x", "demo/": b"", f"{RECORD}.jws": b"{}"}
    assert verify_wheel(create_wheel(tmp_path, FILES, overrides=overrides), NANO).errors == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf\n<!DOCTYPE html><html>404</html>", "web page"),
        (b'<?xml version="1.0"?><Error>AccessDenied</Error>', "web page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"PK\x03\x04" + bytes(500), "truncated"),
        (b"hello", "not a zip file"),
    ],
)
def test_non_zip_file_is_identified(tmp_path, content, cause):
    path = tmp_path / "demo-1.0-py3-none-any.whl"
    path.write_bytes(content)
    (finding,) = verify_wheel(path, NANO).errors
    assert finding.check == "integrity"
    assert cause in finding.message


def test_nested_wheel_is_suggested(tmp_path):
    with zipfile.ZipFile(tmp_path / "artifact.zip", "w") as archive:
        archive.write(create_wheel(tmp_path, FILES), "inner.whl")
    assert "Unpack it and use inner.whl" in join_messages(
        verify_wheel(tmp_path / "artifact.zip", NANO).errors
    )


def test_non_regular_file_raises(tmp_path):
    os.mkfifo(tmp_path / "pipe.whl")
    for path in (tmp_path, tmp_path / "pipe.whl", tmp_path / "absent.whl"):
        with pytest.raises(ProvisioningError, match=path.name):
            verify_wheel(path, NANO)


def test_truncated_library_is_rejected(tmp_path):
    path = create_wheel(tmp_path, {"demo/libdemo.so": create_elf(data=bytes(1000))[:600]})
    assert "demo/libdemo.so cannot be loaded: it is truncated" in join_messages(
        verify_wheel(path, NANO).errors
    )


def test_limits(tmp_path, monkeypatch):
    path = create_wheel(tmp_path, FILES)
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, data.index(b"PK\x01\x02") + 24, 3 << 30)
    path.write_bytes(data)
    assert "limit of 100 times its size" in join_messages(verify_wheel(path, NANO).errors)
    create_wheel(tmp_path, {f"{index}".ljust(60_000, "x"): b"" for index in range(300)})
    assert "index is larger than the limit" in join_messages(verify_wheel(path, NANO).errors)
    monkeypatch.setattr(members, "MAX_MEMBERS", 4)
    assert "limit of 4 members" in join_messages(verify_wheel(create_wheel(tmp_path, FILES), NANO).errors)


def test_members_are_read_concurrently(tmp_path):
    rng = random.Random(1)
    files = {f"demo/large{n}.so": create_elf(data=rng.randbytes(1 << 21)) for n in range(4)}
    files |= {f"demo/small{n}.py": rng.randbytes(100) for n in range(2000)}
    path = create_wheel(tmp_path, files, overrides={"demo/large2.so": create_elf(data=bytes(1 << 21))})
    (finding,) = verify_wheel(path, NANO).errors
    assert "RECORD: demo/large2.so." in finding.message


def test_bit_flips_never_crash_or_pass_altered_content(tmp_path):
    path = create_wheel(tmp_path, FILES)
    valid = path.read_bytes()

    def read_members():
        with zipfile.ZipFile(path) as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    original = read_members()
    rng = random.Random(2)
    for _ in range(600):
        data = bytearray(valid)
        data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
        path.write_bytes(data)
        assert verify_wheel(path, NANO).errors or read_members() == original
