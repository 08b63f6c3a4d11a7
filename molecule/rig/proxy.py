"""A lab's only external access: an HTTP proxy to the Debian mirror, on this machine's address in the lab.

A second port requires a password, logs each request, and also reaches servers on the same address.
"""

import base64
import http.client
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import urllib.error
import urllib.request
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from rig.shell import RigError, get_python_environment
from rig.systems import get_mirror_host
from tools.cache import CACHE, compute_cache_key

OPEN_PORT, PASSWORD_PORT = 3142, 3143
USER = "proxyuser"


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, address: tuple[str, int], password: str | None = None, log: Path | None = None):
        super().__init__(address, Handler)
        self.address, self.log = address[0], log
        self.authorization = password and "Basic " + base64.b64encode(f"{USER}:{password}".encode()).decode()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        if not self._check_authorization():
            return
        try:
            if url.scheme == "http" and url.netloc == get_mirror_host():
                self._send_reply(HTTPStatus.OK, fetch_from_mirror(url.path))
            elif self._is_test_server(url):
                self._forward_request(url)
            else:
                self._send_reply(HTTPStatus.FORBIDDEN)
        except urllib.error.HTTPError as error:
            self._send_reply(error.code)
        except OSError, http.client.HTTPException:
            self._send_reply(HTTPStatus.BAD_GATEWAY)

    do_HEAD = do_GET

    def do_CONNECT(self) -> None:
        url = urlsplit(f"//{self.path}")
        if not self._check_authorization():
            return
        if not self._is_test_server(url):
            self._send_reply(HTTPStatus.FORBIDDEN)
            return
        self.close_connection = True
        with socket.create_connection((self.server.address, url.port or 443)) as upstream:
            self.send_response(HTTPStatus.OK)
            self.end_headers()
            peer = {self.connection: upstream, upstream: self.connection}
            while data := (source := select.select(list(peer), [], [])[0][0]).recv(65536):
                peer[source].sendall(data)

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        if self.server.log:
            with self.server.log.open("a") as log:
                log.write(f"{self.client_address[0]} {self.command} {self.path} {code}\n")

    def _check_authorization(self) -> bool:
        if self.server.authorization in (None, self.headers["Proxy-Authorization"]):
            return True
        self._send_reply(
            HTTPStatus.PROXY_AUTHENTICATION_REQUIRED, b"", {"Proxy-Authenticate": 'Basic realm="lab"'}
        )
        return False

    def _is_test_server(self, url: SplitResult) -> bool:
        return bool(self.server.authorization) and url.hostname == self.server.address

    def _forward_request(self, url: SplitResult) -> None:
        upstream = http.client.HTTPConnection(self.server.address, url.port, timeout=60)
        headers = {
            name: value for name, value in self.headers.items() if not name.lower().startswith("proxy-")
        }
        upstream.request("GET", url._replace(scheme="", netloc="").geturl() or "/", headers=headers)
        with upstream.getresponse() as response:
            forwarded = {name: response.headers[name] for name in ("Content-Type", "Location")}
            self._send_reply(
                response.status,
                response.read(),
                {name: forwarded[name] for name in forwarded if forwarded[name]},
            )

    def _send_reply(self, status: int, body: bytes = b"", headers: dict[str, str] | None = None) -> None:
        self.send_response(int(status))
        for name, value in {**(headers or {}), "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)


def fetch_from_mirror(path: str) -> bytes:
    cached = CACHE / "apt" / compute_cache_key(path)
    if cached.exists():
        return cached.read_bytes()
    with urllib.request.urlopen(f"http://{get_mirror_host()}{path}", timeout=60) as response:
        content: bytes = response.read()
    # Only these paths are immutable.
    if "/pool/" in path or "/by-hash/" in path:
        cached.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=cached.parent, delete=False) as temporary_file:
            temporary_file.write(content)
        os.replace(temporary_file.name, cached)
    return content


@dataclass(frozen=True)
class Proxy:
    """The proxy process of the lab whose state is in `directory`."""

    directory: Path

    @property
    def log(self) -> Path:
        """Requests to the password port, one per line: client, method, URL, status."""
        return self.directory / "proxy.log"

    @property
    def password(self) -> str:
        return (self.directory / "proxy.password").read_text()

    def start(self, address: str) -> None:
        (self.directory / "proxy.password").write_text(os.urandom(8).hex())
        self.log.touch()
        error_log = self.directory / "proxy.errors"
        with error_log.open("w") as stderr:
            command = [sys.executable, "-m", "rig.proxy", address, str(self.directory)]
            process = subprocess.run(
                command, stdin=subprocess.DEVNULL, stdout=stderr, stderr=stderr, env=get_python_environment()
            )
        if process.returncode:
            raise RigError(f"The lab's proxy did not start:\n{error_log.read_text()}")

    def stop(self) -> None:
        with suppress(FileNotFoundError, ProcessLookupError):
            pid = int((self.directory / "proxy.pid").read_text())
            # After a crash, the PID may have been reused.
            if f"\0{self.directory}\0" in Path(f"/proc/{pid}/cmdline").read_text():
                os.kill(pid, signal.SIGTERM)

    def serve(self, address: str) -> None:
        """Listen on both ports of `address`, fork a detached process to serve them, and return."""
        open_server = Server((address, OPEN_PORT))
        password_server = Server((address, PASSWORD_PORT), self.password, self.log)
        if pid := os.fork():
            (self.directory / "proxy.pid").write_text(str(pid))
            return
        os.setsid()
        threading.Thread(target=open_server.serve_forever).start()
        password_server.serve_forever()


if __name__ == "__main__":
    Proxy(Path(sys.argv[2])).serve(sys.argv[1])
