"""A package index on the loopback interface, which logs its requests."""

import functools
import hashlib
import io
import re
import tarfile
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from rig.fakes.wheels import copy_wheel_with_files, make_wheel
from rig.servers import serve_in_background


class IndexHandler(SimpleHTTPRequestHandler):
    def do_GET(self):
        index, byte_range = self.server.index, self.headers["Range"]
        if self.path.startswith("/forbidden") or self.headers["Authorization"] != index.authorization:
            return self.send_error(403)
        path = index.root / self.path.lstrip("/")
        if not (byte_range and index.supports_ranges and path.is_file()):
            index.requests.append(self.path)
            return super().do_GET()
        content, (first, last) = path.read_bytes(), byte_range.removeprefix("bytes=").split("-")
        start = int(first) if first else max(0, len(content) - int(last))
        part = content[start : int(last) + 1] if first else content[start:]
        index.range_bytes += len(part)
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {start}-{start + len(part) - 1}/{len(content)}")
        self.send_header("Content-Length", str(len(part)))
        self.end_headers()
        return self.wfile.write(part)

    def log_message(self, *_):
        pass


class Index:
    def __init__(self, root):
        self.root, self.requests, self.range_bytes = root, [], 0
        self.supports_ranges, self.authorization = True, None
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(IndexHandler, directory=root))
        self._server.index = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/simple"

    def __enter__(self):
        self._serving = serve_in_background(self._server)
        self._serving.__enter__()
        return self

    def __exit__(self, *exception):
        self._serving.__exit__(*exception)

    def _get_directory(self, name):
        return self.root / "simple" / re.sub(r"[-_.]+", "-", name).lower()

    def add_wheel(self, name, version, requires=(), attribute="", python=None, **options):
        """`python` is a Requires-Python that only the wheel itself declares."""
        wheel = make_wheel(self._get_directory(name), name, version, requires, **options)
        if python:
            member = f"{name}-{version}.dist-info/METADATA"
            with zipfile.ZipFile(wheel) as archive:
                metadata = archive.read(member) + f"Requires-Python: {python}\n".encode()
            copy_wheel_with_files(wheel, wheel.parent, {member: metadata})
        return self._publish(wheel, attribute)

    def add_sdist(self, name, version, files):
        return self._publish(make_sdist(self._get_directory(name), name, version, files), "")

    def _publish(self, path, attribute):
        with path.with_name("index.html").open("a") as page:
            page.write(f'<a href="{path.name}#sha256={compute_sha256(path)}" {attribute}>{path.name}</a>\n')
        return path

    def list_downloads(self):
        return [path.rpartition("/")[2] for path in self.requests if not path.endswith("/")]


def compute_sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def make_sdist(directory, name, version, files):
    directory.mkdir(parents=True, exist_ok=True)
    path = directory / f"{name}-{version}.tar.gz"
    with tarfile.open(path, "w:gz") as archive:
        for member, text in {"PKG-INFO": f"Name: {name}\nVersion: {version}\n", **files}.items():
            info = tarfile.TarInfo(f"{name}-{version}/{member}")
            info.size = len(text.encode())
            archive.addfile(info, io.BytesIO(text.encode()))
    return path


def render_setup(name, version, **arguments):
    options = "".join(f", {key}={value!r}" for key, value in arguments.items())
    return f"from setuptools import setup\nsetup(name={name!r}, version={version!r}{options})\n"
