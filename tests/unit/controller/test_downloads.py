import contextlib
import socket
import ssl
import subprocess
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from ansible_collections.edgelab.boards.plugins.plugin_utils.store import downloads
from ansible_collections.edgelab.boards.plugins.plugin_utils.store.errors import (
    ChecksumMismatchError,
    DownloadError,
    StoreOfflineError,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.store.store import Store
from ansible_collections.edgelab.boards.plugins.plugin_utils.verification.target import Target
from rig.servers import serve_in_background

# What the server sends first, and then repeatedly.
SLOW_RESPONSES = {
    "silent": (b"", b""),
    "slow-headers": (b"HTTP/1.1 200 OK\r\nServer: ", b"x"),
    "slow-body": (b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n", b"x"),
}


class RecordingHandler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        _, route, argument = (self.path + "/").split("/", 2)
        if route == "redirect":
            self.send_response(302)
            self.send_header("Location", argument.removesuffix("/"))
            self.end_headers()
        elif route in SLOW_RESPONSES:
            self.log_request()
            prefix, byte = SLOW_RESPONSES[route]
            with contextlib.suppress(OSError):
                self.wfile.write(prefix)
                while not self.server.is_closed:
                    self.wfile.write(byte)
                    time.sleep(0.02)
        else:
            super().do_GET()

    def end_headers(self):
        self.send_header("Set-Cookie", "session=1")
        super().end_headers()

    def log_request(self, *_):
        self.server.requests.append((self.client_address, self.headers))


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name in "abc":
        (tmp_path / name).write_text(name)
    with serve_in_background(
        ThreadingHTTPServer(("127.0.0.1", 0), partial(RecordingHandler, directory=tmp_path))
    ) as http_server:
        http_server.requests, http_server.is_closed = [], False
        yield http_server
        http_server.is_closed = True


def test_downloads_from_one_host_share_a_connection(tmp_path, server):
    for name in "abc":
        downloads.download_file(f"http://127.0.0.1:{server.server_port}/{name}", tmp_path / "copy", None)
        assert (tmp_path / "copy").read_text() == name
    clients = [client for client, _ in server.requests]
    assert len(clients) == 3 and len(set(clients)) == 1


@pytest.mark.parametrize("in_index", [False, True])
def test_credentials_and_cookies_apply_to_one_download_only(tmp_path, server, in_index):
    public_url = f"http://127.0.0.1:{server.server_port}"
    private_url = public_url.replace("//", "//me:s3cret@")
    url, index = (public_url, private_url) if in_index else (private_url, None)
    downloads.download_file(f"{url}/a", tmp_path / "copy", None, index)
    downloads.download_file(f"{public_url}/b", tmp_path / "copy", None)
    first, second = (headers for _, headers in server.requests)
    assert first["Authorization"].startswith("Basic ")
    assert (second["Authorization"], second["Cookie"]) == (None, None)


def test_each_kind_of_failure_has_its_own_error_class(tmp_path, server):
    url = f"http://127.0.0.1:{server.server_port}"
    with pytest.raises(DownloadError, match="HTTP 404"):
        downloads.download_file(f"{url}/missing", tmp_path / "copy", None)
    with pytest.raises(ChecksumMismatchError):
        downloads.download_file(f"{url}/a", tmp_path / "copy", "0" * 64)
    with socket.socket() as closed_port, pytest.raises(DownloadError, match="refused"):
        closed_port.bind(("127.0.0.1", 0))
        downloads.download_file(f"http://127.0.0.1:{closed_port.getsockname()[1]}/a", tmp_path / "copy", None)
    with pytest.raises(StoreOfflineError):
        Store(tmp_path, offline=True).require_online("a")


@pytest.mark.parametrize("route", SLOW_RESPONSES)
def test_a_slow_server_times_out_and_is_not_retried(tmp_path, server, monkeypatch, route):
    url, expected = f"http://127.0.0.1:{server.server_port}/{route}", "no response|timed out|bytes a second"
    with pytest.raises(DownloadError, match=expected):
        downloads.download_file(url, tmp_path / "copy", None, timeout_seconds=0.5)
    assert len(server.requests) <= 1
    monkeypatch.setattr(downloads, "TIMEOUT_SECONDS", 0.5)
    monkeypatch.setattr(downloads, "_get_shared_client", downloads._create_client)
    with pytest.raises(DownloadError, match=expected):
        downloads.list_index_wheels("numpy", Target("aarch64", "3.8", "2.31"), url)


def test_a_redirect_cannot_leave_https_or_read_a_local_file(tmp_path, server, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    command = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-keyout", key, "-out", certificate]
    subprocess.run([*command, *subject], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    monkeypatch.setattr(downloads, "_get_shared_client", downloads._create_client)
    tls_server = ThreadingHTTPServer(("127.0.0.1", 0), server.RequestHandlerClass)
    tls_server.socket, tls_server.requests = context.wrap_socket(tls_server.socket, server_side=True), []
    with serve_in_background(tls_server):
        http, https = f"http://127.0.0.1:{server.server_port}", f"https://127.0.0.1:{tls_server.server_port}"
        for origin, target in [(https, http), (http, tmp_path.as_uri())]:
            with pytest.raises(DownloadError, match="redirects to an insecure"):
                downloads.download_file(f"{origin}/redirect/{target}/a", tmp_path / "copy", None)
        assert not (tmp_path / "copy").exists()
        downloads.download_file(f"{http}/redirect/{https}/a", tmp_path / "copy", None)
        assert (tmp_path / "copy").read_text() == "a"


def test_an_sdist_is_found_by_its_exact_version(tmp_path, server):
    (tmp_path / "demo").mkdir()
    for name in ("demo-1.0.tar.gz", "demo-1.0-py3-none-any.whl", "demo-2.0.tar.gz"):
        (tmp_path / "demo" / name).touch()
    index = f"http://127.0.0.1:{server.server_port}"
    assert downloads.find_sdist_url("demo", "1.0.0", index) == f"{index}/demo/demo-1.0.tar.gz"
    with pytest.raises(DownloadError, match="no source of demo 3"):
        downloads.find_sdist_url("demo", "3", index)
