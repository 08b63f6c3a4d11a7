"""Servers that a test runs in its own process."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from socketserver import BaseServer


@contextmanager
def serve_in_background[Server: BaseServer](server: Server) -> Iterator[Server]:
    """Serve until the block ends. A server that is closed without `shutdown` would occupy a whole core."""
    with server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
