"""The fake onnxruntime source archive, and an HTTP server for it."""

import hashlib
import tarfile
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from rig.servers import serve_in_background

from tools.cache import compute_cache_key, ensure_cached_directory
from tools.pypi import download_wheel

SOURCE_DIRECTORY = Path(__file__).parents[1] / "source"
VERSION = (SOURCE_DIRECTORY / "VERSION_NUMBER").read_text().strip()


def ensure_source_archive(pythons, arch):
    def write_archive(directory):
        with tarfile.open(directory / "source.tar", "w") as tar:
            tar.add(SOURCE_DIRECTORY, "source")
            for python in pythons:
                wheel = download_wheel(f"onnxruntime=={VERSION}", python, f"manylinux2014_{arch}")
                tar.add(wheel, f"source/official/{wheel.name}")

    return (
        ensure_cached_directory(
            "build-source", compute_cache_key(SOURCE_DIRECTORY, pythons, arch), write_archive
        )
        / "source.tar"
    )


def compute_sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


class LocalClientHandler(SimpleHTTPRequestHandler):
    """Rejects remote clients, so a board can download only through the proxy."""

    def do_GET(self):
        if self.client_address[0] == self.server.server_address[0]:
            super().do_GET()
        else:
            self.send_error(403)

    def log_message(self, *_):
        pass


@contextmanager
def serve_directory(directory, address):
    with serve_in_background(
        ThreadingHTTPServer((address, 0), partial(LocalClientHandler, directory=directory))
    ) as server:
        yield f"http://{address}:{server.server_port}"
