"""Bundles and downloads over their limits, in a process with limited memory, CPU time and file size."""

import contextlib
import gzip
import http.server
import json
import resource
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.core.records import compute_digest
from rig.servers import serve_in_background

from tools.cache import CHECKOUT

MIB, GIB = 1024**2, 1024**3
RESOURCE_LIMITS = {resource.RLIMIT_DATA: 300 * MIB, resource.RLIMIT_CPU: 20, resource.RLIMIT_FSIZE: 32 * MIB}
SCRIPT = Path(__file__).with_name("limited_process.py")


def run_with_limits(*arguments):
    def set_limits():
        for kind, limit in RESOURCE_LIMITS.items():
            resource.setrlimit(kind, (limit, limit))

    command = [sys.executable, SCRIPT, *map(str, arguments)]
    return subprocess.check_output(command, cwd=CHECKOUT, preexec_fn=set_limits, text=True, timeout=120)


def create_header(name, size, kind=tarfile.REGTYPE):
    member = tarfile.TarInfo(name)
    member.size, member.type = size, kind
    return member.tobuf(tarfile.GNU_FORMAT)


def create_index_member(index):
    return create_header("bundle.json", len(index)) + index + bytes(-len(index) % tarfile.BLOCKSIZE)


def create_index(*sizes):
    members = {
        f"entries/{'0' * 64}/{number}": {"sha256": "", "size": size} for number, size in enumerate(sizes)
    }
    return create_index_member(
        json.dumps({"format": 1, "members": members, "sha256": compute_digest(members)}).encode()
    )


BUNDLES = {
    "oversized index": (create_header("bundle.json", 2 * GIB), "larger than the limit of 16 MB"),
    "oversized header": (create_header("pax", 2 * GIB, tarfile.XHDTYPE), "is corrupt"),
    "oversized name": (
        create_index(1) + create_header("long", 2 * GIB, tarfile.GNUTYPE_LONGNAME),
        "is corrupt",
    ),
    "deeply nested index": (create_index_member(b"[" * 100_000), "is corrupt"),
    "larger than free space": (create_index(2**60), "the store's disk has"),
    "negative size": (create_index(2**60, -(2**60)), "the store's disk has"),
    "member larger than create_index_member": (
        create_index(1) + create_header(f"entries/{'0' * 64}/0", 2 * GIB),
        "does not match its index",
    ),
}


@pytest.mark.parametrize("case", BUNDLES)
def test_bundle_over_a_limit_is_rejected(tmp_path, case):
    prefix, expected = BUNDLES[case]
    with (tmp_path / "bundle.tar").open("wb") as bundle:
        bundle.write(prefix)
        bundle.truncate(3 * GIB)  # Sparse, so it takes no disk space.
    assert expected in run_with_limits("import", tmp_path, tmp_path / "bundle.tar")
    assert [
        path for path in (tmp_path / "store").rglob("*") if path.is_file() and path.suffix != ".lock"
    ] == []


class InfiniteBodyHandler(http.server.BaseHTTPRequestHandler):
    """Sends zeros until the client disconnects."""

    def do_GET(self):
        self.send_response({"/moved": 302, "/unauthorized": 401}.get(self.path, 200))
        self.send_header("Location", "/oversized")
        self.send_header("Content-Type", "text/html")
        if self.path == "/oversized":
            self.send_header("Content-Length", str(17 * GIB))
        is_gzip = self.path.startswith("/gzip/")
        if is_gzip:
            self.send_header("Content-Encoding", "gzip")
        self.end_headers()
        stream = gzip.GzipFile(fileobj=self.wfile, mode="wb") if is_gzip else self.wfile
        with contextlib.suppress(OSError), stream:
            while True:
                stream.write(bytes(MIB))
                stream.flush()


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serve_in_background(
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), InfiniteBodyHandler)
    ) as http_server:
        yield f"http://me:s3cret@127.0.0.1:{http_server.server_port}"


def test_download_with_excessive_content_length_is_not_started(tmp_path, server):
    message = run_with_limits("download", tmp_path, f"{server}/oversized")
    assert "/oversized is larger than the limit of 16.0 GB" in message
    assert "s3cret" not in message
    assert not (tmp_path / "file").exists()


def test_infinite_download_stops_at_the_limit(tmp_path, server):
    message = run_with_limits("download", tmp_path, f"{server}/infinite", 8 * MIB)
    assert "is larger than the limit of 8 MB" in message


@pytest.mark.parametrize(
    ("path", "expected"), [("moved", "limit of 16.0 GB"), ("unauthorized", "returned HTTP 401")]
)
def test_redirect_and_error_bodies_are_not_read(tmp_path, server, path, expected):
    assert expected in run_with_limits("download", tmp_path, f"{server}/{path}")


@pytest.mark.parametrize("index", ["plain", "gzip"])
def test_infinite_index_page_stops_at_the_limit(tmp_path, server, index):
    message = run_with_limits("list", tmp_path, f"{server}/{index}")
    assert "/numpy/ is larger than the limit of 64 MB" in message
    assert "s3cret" not in message
