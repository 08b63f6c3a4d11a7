"""Files over the limits on members, size and headers are rejected by a process limited to 300 MB and 30 s of CPU."""

import gzip
import resource
import struct
import subprocess
import sys
import tarfile
import zipfile

import pytest

from tests.unit.verify.builders import create_wheel
from tools.cache import CHECKOUT

VERIFY = """
import sys
from plugins.plugin_utils.verification import archive, target, wheel
verify = wheel.verify_wheel if sys.argv[1].endswith(".whl") else archive.verify_archive
print(verify(sys.argv[1], target.Target()).to_json()["problems"])
"""
MIB, GIB = 1 << 20, 1 << 30


def run_verification(path):
    def set_limits():
        resource.setrlimit(resource.RLIMIT_DATA, (300 * 10**6,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    return subprocess.check_output(
        [sys.executable, "-c", VERIFY, path], cwd=CHECKOUT, preexec_fn=set_limits, text=True
    )


def create_zip_index(directory, count, size):
    """Write only a zip index, of `count` members with one-letter names that each declare `size` bytes."""
    entry = struct.pack("<4s20xIH16x", b"PK\x01\x02", size, 1) + b"a"
    path = directory / "demo-1.0-py3-none-any.whl"
    path.write_bytes(entry * count + struct.pack("<4s8xI6x", b"PK\x05\x06", len(entry) * count))
    return path


def create_tar_header(name, **fields):
    info = tarfile.TarInfo(name)
    for key, value in fields.items():
        setattr(info, key, value)
    return info.tobuf()


def create_tar_gz(directory, block, count=1):
    path = directory / "prefix.tar.gz"
    path.write_bytes(gzip.compress(block, 1) * count + gzip.compress(bytes(1024)))
    return path


@pytest.mark.parametrize(
    ("count", "size", "limit"),
    [
        (100_001, 0, "100,000 members"),
        (16 * MIB // 47, 0, "100,000 members"),
        (1_000_000, 0, "16 MiB"),
        (11, 3 * GIB, "32 GiB"),
        (1, 2 * GIB, "100 times its size"),
    ],
)
def test_wheel_index_limits(tmp_path, count, size, limit):
    assert f"limit of {limit}" in run_verification(create_zip_index(tmp_path, count, size))


@pytest.mark.parametrize("name", ["METADATA", "RECORD"])
def test_wheel_metadata_limit(tmp_path, name):
    member = f"demo-1.0.dist-info/{name}"
    path = create_wheel(tmp_path, {}, overrides={member: None})
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:  # noqa: SIM117
        with archive.open(member, "w") as stream:
            stream.writelines([b"a\n" * MIB] * 200)
    assert f"{name} is larger than the limit of 16 MiB" in run_verification(path)


@pytest.mark.parametrize(
    ("block", "count", "limit"),
    [
        (create_tar_header("a") * 1000, 200, "100,000 members"),
        (create_tar_header("a", size=33 * GIB), 1, "32 GiB"),
        (create_tar_header("a", size=2 * GIB), 1, "100 times its size"),
        (create_tar_header("a", pax_headers={"comment": "a" * 40 * MIB}), 1, "16 MiB"),
        (create_tar_header("a", uname="a" * 8 * MIB), 200, "16 MiB"),
    ],
    ids=["members", "size", "ratio", "one long header", "many long headers"],
)
def test_archive_limits(tmp_path, block, count, limit):
    assert f"limit of {limit}" in run_verification(create_tar_gz(tmp_path, block, count))
