import hashlib
import shutil
import subprocess
import tarfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.builds import distcc_client
from ansible_collections.edgelab.boards.plugins.module_utils.builds.compiler_archive import (
    COMPILER_FILE_PATTERN,
    write_compiler_archive,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.builds import helper_leases
from ansible_collections.edgelab.boards.plugins.plugin_utils.settings.settings import Settings
from rig.servers import serve_in_background

CC1 = "usr/lib/gcc-cross/aarch64-linux-gnu/10/cc1plus"
CONTROL = "Package: c\nVersion: 1\nArchitecture: all\nMaintainer: m\nDescription: d\n"


def create_package(directory, compression):
    """Create a .deb whose compiler is `echo`, with a megabyte of padding instead of symbols."""
    files = {"DEBIAN/control": CONTROL.encode(), "usr/include/a.h": b"", "lib/libz.so.1": b"z"}
    files[CC1] = Path(shutil.which("echo")).read_bytes() + bytes(1024**2)
    for name, content in files.items():
        (directory / "root" / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / "root" / name).write_bytes(content)
        (directory / "root" / name).chmod(0o755)
    command = ["dpkg-deb", f"-Z{compression}", "--build", directory / "root", directory / "c.deb"]
    subprocess.run(command, check=True, capture_output=True)
    return directory / "c.deb"


class FakeBoard:
    """Lists one package, and packs it with dpkg on request."""

    def __init__(self, package_info):
        self.package_info, self.calls, self.connection, self.settings = package_info, [], self, Settings({})

    def query(self, function, *_):
        self.calls.append(function)
        return (
            [self.package_info]
            if function is distcc_client.list_compiler_packages
            else self.package_info["path"]
        )

    def download(self, path, archive):
        write_compiler_archive(archive, [path], distcc_client._open_data_tar)


@pytest.mark.parametrize(
    ("compression", "overrides", "is_packed_on_builder"),
    [
        ("xz", {}, False),
        ("gzip", {}, False),
        ("zstd", {}, True),
        ("xz", {"sha256": "0" * 64}, True),
        ("xz", {"name": "absent.deb"}, True),
    ],
)
def test_pack_compiler_falls_back_to_builder(tmp_path, compression, overrides, is_packed_on_builder):
    deb = create_package(tmp_path, compression)
    package_info = {
        "name": deb.name,
        "path": str(deb),
        "sha256": hashlib.sha256(deb.read_bytes()).hexdigest(),
        **overrides,
    }
    with serve_in_background(
        ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    ) as server:
        board = FakeBoard(
            {**package_info, "url": f"http://127.0.0.1:{server.server_port}/{package_info['name']}"}
        )
        helper_leases._pack_compiler(board, "/build", "x86_64", {}, tmp_path / "compiler.tar")
    assert (distcc_client.pack_compiler in board.calls) == is_packed_on_builder
    with tarfile.open(tmp_path / "compiler.tar") as archive:
        assert sorted(archive.getnames()) == [CC1, "usr/lib/libz.so.1"]
        archive.extractall(tmp_path / "helper", filter="data")
    assert (tmp_path / "helper" / CC1).stat().st_size < 1024**2
    assert subprocess.check_output([tmp_path / "helper" / CC1, "runs"]) == b"runs\n"


@pytest.mark.parametrize(
    "name",
    [
        "/usr/bin/gcc",
        "usr/lib/../../a.so",
        "usr/lib/gcc/x86_64-linux-gnu/../cc1",
        "usr/lib/a.so/b.so",
        "usr/bin/sh",
    ],
)
def test_compiler_file_pattern_rejects_other_paths(name):
    assert not COMPILER_FILE_PATTERN.fullmatch(name)
