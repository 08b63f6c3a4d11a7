import http.client
from contextlib import ExitStack, closing
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from rig.proxy import Server
from rig.servers import serve_in_background

LOOPBACK = ("127.0.0.1", 0)


@pytest.fixture
def start_server():
    with ExitStack() as stack:
        yield lambda server: stack.enter_context(serve_in_background(server))


@pytest.fixture
def origin_port(start_server, tmp_path):
    (tmp_path / "file").write_text("content")
    return start_server(
        HTTPServer(LOOPBACK, partial(SimpleHTTPRequestHandler, directory=tmp_path))
    ).server_port


def send_get(proxy, url, authenticate=False, tunnel_port=None):
    headers = {"Proxy-Authorization": proxy.authorization} if authenticate else {}
    with closing(http.client.HTTPConnection(*proxy.server_address)) as connection:
        if tunnel_port:
            connection.set_tunnel("127.0.0.1", tunnel_port, headers)
        connection.request("GET", url, headers=headers)
        response = connection.getresponse()
        return response.status, response.read()


def test_password_port_requires_password_and_logs_requests(start_server, origin_port, tmp_path):
    proxy = start_server(Server(LOOPBACK, "secret", tmp_path / "log"))
    url = f"http://127.0.0.1:{origin_port}/file"
    assert send_get(proxy, url) == (407, b"")
    assert send_get(proxy, url, authenticate=True) == (200, b"content")
    assert (tmp_path / "log").read_text() == f"127.0.0.1 GET {url} 407\n127.0.0.1 GET {url} 200\n"


def test_password_port_tunnels_connect_requests(start_server, origin_port):
    proxy = start_server(Server(LOOPBACK, "secret"))
    assert send_get(proxy, "/file", authenticate=True, tunnel_port=origin_port) == (200, b"content")
    with pytest.raises(OSError, match="407"):
        send_get(proxy, "/file", tunnel_port=origin_port)


def test_proxy_rejects_other_destinations(start_server, origin_port):
    assert send_get(start_server(Server(LOOPBACK)), f"http://127.0.0.1:{origin_port}/file")[0] == 403
    assert (
        send_get(
            start_server(Server(LOOPBACK, "secret")),
            f"http://localhost:{origin_port}/file",
            authenticate=True,
        )[0]
        == 403
    )
