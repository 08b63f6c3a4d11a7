"""The controller's HTTP requests. Import it lazily: it is slow to load, and only a store miss needs it."""

import contextlib
import functools
import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any, cast
from urllib.parse import urlsplit

import httpx2
from packaging.tags import Tag
from packaging.version import Version
from unearth import Link, Package, PackageFinder, TargetPython
from unearth.auth import MultiDomainBasicAuth
from unearth.fetchers import Fetcher, PyPIClient

from ...module_utils.core.disks import GIB, MIB, format_size
from ..core.progress import describe_transfer, track_activity
from ..verification.target import Target, list_accepted_tags, parse_version
from .errors import DownloadError
from .store import require_checksum, require_free_space

MAX_DOWNLOAD_BYTES = 16 * GIB
MAX_INDEX_PAGE_BYTES = 64 * MIB
MAX_ATTEMPTS = 3
CONNECT_TIMEOUT_SECONDS = 10
# For the response's headers, and for each interval in which MIN_BYTES_PER_SECOND applies.
TIMEOUT_SECONDS = 60
MIN_BYTES_PER_SECOND = 1024
MAX_DOWNLOAD_SECONDS = 6 * 3600
_NETWORK_REMEDY = "Check the address, and the controller's network and https_proxy."

# These log URLs without redaction, to the terminal and to Ansible's log file.
for _name in ("unearth", "httpx2", "httpcore2"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)


class _Client(PyPIClient):
    """Records the last HTTP error, because unearth treats an unreadable index as an empty one."""

    last_error = ""

    def send(self, request: httpx2.Request, *, stream: bool = False, **options: Any) -> httpx2.Response:
        timeout_seconds = request.extensions["timeout"]["read"]
        send_request = functools.partial(super().send, request, stream=True, **options)
        response = _wait_for_headers(send_request, timeout_seconds)
        response.stream = _MinimumRateStream(cast(httpx2.SyncByteStream, response.stream), timeout_seconds)
        self.last_error = f"HTTP {response.status_code}" if response.status_code not in (200, 404) else ""
        return response if stream else _read_page(response)

    def iter_secure_origins(self) -> list[tuple[str, str, str]]:
        # An index on plain HTTP is one that the admin configured. TLS is still verified wherever it is used.
        return [("*", "*", "*")]


def _wait_for_headers(send_request: Callable[[], httpx2.Response], timeout_seconds: float) -> httpx2.Response:
    """httpx's timeout restarts with every byte, so a deadline for all headers requires a thread."""
    future: Future[httpx2.Response] = Future()

    def resolve_future() -> None:
        try:
            future.set_result(send_request())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=resolve_future, daemon=True).start()
    try:
        return future.result(timeout_seconds)
    except TimeoutError:
        raise httpx2.ReadTimeout(f"the server sent no response within {timeout_seconds:g} s") from None


class _MinimumRateStream(httpx2.SyncByteStream):
    def __init__(self, stream: httpx2.SyncByteStream, interval_seconds: float) -> None:
        self._stream = stream
        self._interval_seconds = interval_seconds

    def __iter__(self) -> Iterator[bytes]:
        start = interval_start = time.monotonic()
        byte_count = 0
        for block in self._stream:
            byte_count, now = byte_count + len(block), time.monotonic()
            if now - start > MAX_DOWNLOAD_SECONDS:
                raise httpx2.ReadTimeout(f"the transfer exceeded the limit of {MAX_DOWNLOAD_SECONDS} s")
            if now - interval_start >= self._interval_seconds:
                if byte_count < MIN_BYTES_PER_SECOND * self._interval_seconds:
                    raise httpx2.ReadTimeout(
                        f"the server sent less than {MIN_BYTES_PER_SECOND} bytes a second"
                    )
                byte_count, interval_start = 0, now
            yield block

    def close(self) -> None:
        self._stream.close()


def _read_page(response: httpx2.Response) -> httpx2.Response:
    """unearth would read a page of any size into memory."""
    page = bytearray()
    with contextlib.closing(response):
        for block in response.iter_bytes():
            page += block
            if len(page) > MAX_INDEX_PAGE_BYTES:
                raise _create_size_error(str(response.url), MAX_INDEX_PAGE_BYTES)
    headers = {"Content-Type": response.headers.get("Content-Type", "")}
    status = response.status_code
    return httpx2.Response(status, headers=headers, content=bytes(page), request=response.request)


def _create_size_error(url: str, limit: int) -> DownloadError:
    cause = f"{url} is larger than the limit of {format_size(limit)}."
    return DownloadError(cause, "Check the address.")


def _discard_error_body(response: httpx2.Response) -> None:
    """httpx would read a redirect or error body of any size into memory."""
    if not response.is_success:
        cast(httpx2.SyncByteStream, response.stream).close()
        response.stream = httpx2.ByteStream(b"")


def _validate_redirect(response: httpx2.Response) -> None:
    """Reject a redirect from HTTPS to HTTP, and any to a file of the controller."""
    if response.has_redirect_location:
        scheme = urlsplit(response.headers["Location"]).scheme
        if scheme not in ("", "https", response.url.scheme):
            cause = f"{response.url} redirects to an insecure {scheme}: address."
            raise DownloadError(cause, "Use an address that stays on HTTPS.")


def _create_timeout(seconds: float) -> httpx2.Timeout:
    return httpx2.Timeout(seconds, connect=min(seconds, CONNECT_TIMEOUT_SECONDS))


def _create_auth(index: str | None) -> MultiDomainBasicAuth:
    return MultiDomainBasicAuth(prompting=False, index_urls=[index] if index else [])


def _create_client() -> _Client:
    hooks = {"response": [_discard_error_body, _validate_redirect]}
    return _Client(timeout=_create_timeout(TIMEOUT_SECONDS), follow_redirects=True, event_hooks=hooks)


# A task often fetches dozens of files from one host. A name lookup and a handshake per file would dominate.
_get_shared_client = functools.cache(_create_client)


def download_file(
    url: str,
    destination: Path,
    sha256: str | None,
    index: str | None = None,
    timeout_seconds: float = TIMEOUT_SECONDS,
) -> None:
    """Download `url` to `destination`, or raise DownloadError or ChecksumMismatchError.

    The credentials in `index` also apply to files on its host.
    """
    for _ in range(MAX_ATTEMPTS):
        try:
            _save_response(url, destination, index, timeout_seconds)
            return require_checksum(destination, sha256, url)
        except httpx2.HTTPStatusError as error:
            cause = f"returned HTTP {error.response.status_code}"
            if error.response.is_client_error:
                break
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            cause = f"could not be downloaded: {error}"
            if isinstance(error, httpx2.TimeoutException):
                break
    raise DownloadError(f"{url} {cause}.", _NETWORK_REMEDY)


def get_published_sha256(link: Link) -> str | None:
    return next(iter((link.hash_option or {}).get("sha256", [])), None)


def _save_response(url: str, destination: Path, index: str | None, timeout_seconds: float) -> None:
    # Reuse only connections. Credentials or cookies would go to every later URL on their host, plain HTTP too.
    client = _get_shared_client()
    client.cookies.clear()
    # Some servers label an archive as compressed in transit, and it would arrive unpacked.
    headers = {"Accept-Encoding": "identity"}
    timeout = _create_timeout(timeout_seconds)
    with client.stream("GET", url, headers=headers, auth=_create_auth(index), timeout=timeout) as response:
        response.raise_for_status()
        length = response.headers.get("Content-Length", "")
        size = int(length) if length.isdecimal() else 0
        if size > MAX_DOWNLOAD_BYTES:
            raise _create_size_error(url, MAX_DOWNLOAD_BYTES)
        require_free_space(url, size, destination.parent)
        with (
            destination.open("wb") as stream,
            track_activity(lambda: describe_transfer("downloading", response.num_bytes_downloaded, size)),
        ):
            for block in response.iter_raw(MIB):
                stream.write(block)
                if stream.tell() > MAX_DOWNLOAD_BYTES:
                    raise _create_size_error(url, MAX_DOWNLOAD_BYTES)


class _BoardPython(TargetPython):
    tags: list[Tag]

    def supported_tags(self) -> list[Tag]:
        return self.tags


def list_index_wheels(name: str, target: Target, index: str | None) -> list[Package]:
    return [package for package in list_index_files(name, target, index) if package.link.is_wheel]


@functools.cache
def list_index_files(
    name: str, target: Target, index: str | None, python_full: str | None = None, is_flat: bool = False
) -> list[Package]:
    """Return the wheels and sdists of project `name` that suit `target`, best first.

    `index` defaults to PyPI. If `is_flat`, it is a page or directory of files, as for pip's --find-links.
    """
    python = _BoardPython(parse_version(python_full or f"{target.python}.99"))
    python.tags = list_accepted_tags(target)
    return _query_index(name, index, is_flat, target_python=python)


def find_sdist_url(name: str, version: str, index: str | None) -> str:
    for package in _query_index(name, index, no_binary=[":all:"], ignore_compatibility=True):
        if Version(str(package.version)) == Version(version):
            return package.link.url_without_fragment
    raise DownloadError(
        f"The package index {index or 'PyPI'} has no source of {name} {version}.", _NETWORK_REMEDY
    )


def _query_index(name: str, index: str | None, is_flat: bool = False, **options: Any) -> list[Package]:
    options["find_links" if is_flat else "index_urls"] = [index] if index else []
    label = f"The package index {index or 'PyPI'}"
    client = _get_shared_client()
    client.cookies.clear()
    client.auth, client.last_error = _create_auth(index), ""
    finder = PackageFinder(cast(Fetcher, client), **options)
    try:
        packages = list(finder.find_all_packages(name, allow_yanked=True))
    except httpx2.HTTPError as error:
        raise DownloadError(f"{label} could not be read: {error}.", _NETWORK_REMEDY) from None
    if not packages and client.last_error:
        raise DownloadError(f"{label} returned {client.last_error}.", _NETWORK_REMEDY)
    return packages


def fetch_range(url: str, byte_range: str, index: str | None) -> tuple[bytes, int] | None:
    """Return the bytes in `byte_range` of `url`, and its total size. None means: download the entire file."""
    client, headers = _get_shared_client(), {"Accept-Encoding": "identity", "Range": f"bytes={byte_range}"}
    client.cookies.clear()
    with (
        contextlib.suppress(httpx2.HTTPError, httpx2.InvalidURL),
        client.stream("GET", url, headers=headers, auth=_create_auth(index)) as response,
    ):
        size = response.headers.get("Content-Range", "").rpartition("/")[2]
        if response.status_code == httpx2.codes.PARTIAL_CONTENT and size.isdecimal():
            return _read_page(response).content, int(size)
    return None
