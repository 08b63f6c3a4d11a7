"""A short-lived HTTP proxy on the controller's loopback, for a board without internet access."""

# Not a library, since this runs as a thread of one task, for one board. mitmproxy 12.3 installs 40 other packages
# and holds back ansible-core's cryptography. proxy.py 2.4.10 starts processes of its own, and ignores the
# controller's http_proxy and no_proxy.

import base64
import contextlib
import hmac
import ipaddress
import re
import secrets
import select
import socket
import threading
from collections.abc import Collection, Iterator
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

USER = "edgelab"
IDLE_TIMEOUT_SECONDS = 120
_DEFAULT_PORTS = {"http": 80, "https": 443}
_HOP_HEADER = re.compile("proxy-|connection", re.IGNORECASE)


class _ProxyServer(ThreadingHTTPServer):
    def __init__(self, mirrors: Collection[str]) -> None:
        super().__init__(("127.0.0.1", 0), _ProxyHandler)
        # Other users of the board can reach its end of the tunnel too.
        self.password = secrets.token_hex(16)
        self.mirrors = {(url.hostname, _get_port(url)) for url in map(urlsplit, mirrors) if url.hostname}

    def handle_error(self, request: object, client_address: object) -> None:
        """apt reports a broken download itself, and retries."""


class _ProxyHandler(BaseHTTPRequestHandler):
    server: _ProxyServer
    # No read-ahead, since the rest of the stream is forwarded unchanged.
    rbufsize = 0

    def log_message(self, format: str, *args: object) -> None:
        """Log nothing: the terminal is for Ansible's output."""

    def do_CONNECT(self) -> None:
        self._forward_request(urlsplit(f"https://{self.path}"))

    def do_GET(self) -> None:
        self._forward_request(urlsplit(self.path))

    def _forward_request(self, target: SplitResult) -> None:
        expected = _encode_basic_auth(f"{USER}:{self.server.password}")
        if not hmac.compare_digest(self.headers.get("Proxy-Authorization", "").encode(), expected.encode()):
            self.send_error(HTTPStatus.PROXY_AUTHENTICATION_REQUIRED)
            return
        host, port = target.hostname or "", _get_port(target)
        upstream_proxy = None if proxy_bypass(host) else getproxies().get(target.scheme)
        try:
            if upstream_proxy:
                proxy = urlsplit(upstream_proxy if "://" in upstream_proxy else f"http://{upstream_proxy}")
                self._require_allowed(host, port, [])
                address = (proxy.hostname or "", _get_port(proxy))
            else:
                proxy, records = None, socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
                addresses = sorted((str(record[4][0]) for record in records), key=lambda ip: ":" in ip)
                self._require_allowed(host, port, addresses)
                address = (addresses[0], port)
            upstream = socket.create_connection(address, IDLE_TIMEOUT_SECONDS)
        except PermissionError:
            self.send_error(HTTPStatus.FORBIDDEN)
        except OSError:
            self.send_error(HTTPStatus.BAD_GATEWAY)
        else:
            with upstream:
                self._start_request(upstream, target, proxy)
                _copy_streams(self.connection, upstream, is_tunnel=self.command == "CONNECT")

    def _require_allowed(self, host: str, port: int, addresses: list[str]) -> None:
        """Allow web servers and the configured mirrors, but no service on the controller."""
        ips = map(_parse_ip, addresses)
        is_local = any(ip.is_loopback or ip.is_link_local or ip.is_unspecified for ip in ips)
        if (host, port) not in self.server.mirrors and (is_local or port not in _DEFAULT_PORTS.values()):
            raise PermissionError

    def _start_request(self, upstream: socket.socket, target: SplitResult, proxy: SplitResult | None) -> None:
        if self.command == "CONNECT" and not proxy:
            self.wfile.write(b"HTTP/1.1 200 Connected\r\n\r\n")
            return
        path = self.path if proxy else target._replace(scheme="", netloc="").geturl() or "/"
        headers = {key: value for key, value in self.headers.items() if not _HOP_HEADER.match(key)}
        if self.command != "CONNECT":
            # One request per connection, so that every request is checked.
            headers["Connection"] = "close"
        if proxy and proxy.username:
            credentials = unquote(f"{proxy.username}:{proxy.password or ''}")
            headers["Proxy-Authorization"] = _encode_basic_auth(credentials)
        lines = [f"{self.command} {path} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
        upstream.sendall("\r\n".join([*lines, "", ""]).encode("latin-1"))


@contextlib.contextmanager
def serve_http_proxy(mirrors: Collection[str]) -> Iterator[tuple[int, str]]:
    """Yield the proxy's port and credentials. It allows the URLs in `mirrors` on any port."""
    with _ProxyServer(mirrors) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_port, f"{USER}:{server.password}"
        finally:
            server.shutdown()


def _copy_streams(client: socket.socket, upstream: socket.socket, is_tunnel: bool) -> None:
    peers = {upstream: client, **({client: upstream} if is_tunnel else {})}
    while ready := select.select(list(peers), [], [], IDLE_TIMEOUT_SECONDS)[0]:
        for source in ready:
            if not (block := source.recv(65536)):
                return
            peers[source].sendall(block)


def _get_port(url: SplitResult) -> int:
    return url.port or _DEFAULT_PORTS.get(url.scheme, 80)


def _parse_ip(address: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    parsed = ipaddress.ip_address(address.partition("%")[0])
    return getattr(parsed, "ipv4_mapped", None) or parsed


def _encode_basic_auth(credentials: str) -> str:
    return "Basic " + base64.b64encode(credentials.encode()).decode()
