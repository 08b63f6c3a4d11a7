import functools
import socket
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from ansible_collections.edgelab.boards.plugins.plugin_utils.board.http_proxy import (
    _encode_basic_auth,
    serve_http_proxy,
)
from rig.servers import serve_in_background


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    (tmp_path / "Release").write_text("Suite: stable\n")
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with serve_in_background(ThreadingHTTPServer(("127.0.0.1", 0), handler)) as http_server:
        yield f"127.0.0.1:{http_server.server_port}"


def send_request(port, request, credentials, payload=""):
    with socket.create_connection(("127.0.0.1", port), 30) as connection:
        connection.sendall(
            f"{request} HTTP/1.1\r\nProxy-Authorization: {_encode_basic_auth(credentials)}\r\n\r\n{payload}".encode()
        )
        return connection.makefile().read()


def test_proxy_forwards_get_and_connect_to_a_mirror(server):
    with serve_http_proxy([f"http://{server}/debian"]) as (port, credentials):
        assert "Suite: stable" in send_request(port, f"GET http://{server}/Release", credentials)
        assert "Suite: stable" in send_request(
            port, f"CONNECT {server}", credentials, payload="GET /Release HTTP/1.0\r\n\r\n"
        )


def test_proxy_rejects_a_wrong_password(server):
    with serve_http_proxy([f"http://{server}/"]) as (port, _):
        assert " 407 " in send_request(port, f"GET http://{server}/Release", "edgelab:wrong")


def test_proxy_rejects_services_on_the_controller(server):
    with serve_http_proxy([]) as (port, credentials):
        assert " 403 " in send_request(port, f"GET http://{server}/Release", credentials)
        assert " 403 " in send_request(port, f"CONNECT {server}", credentials)
