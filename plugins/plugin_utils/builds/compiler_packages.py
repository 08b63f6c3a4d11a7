"""Packs a helper's compiler on the controller, which unpacks packages many times faster than a board."""

import bz2
import contextlib
import gzip
import lzma
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from ...module_utils.builds.compiler_archive import write_compiler_archive
from ...module_utils.core.errors import ProvisioningError
from ...module_utils.core.types import DebianPackageFile
lazy from ..store import downloads

type _Decompressor = Callable[[IO[bytes]], Any]
_DECOMPRESSORS: dict[bytes, _Decompressor] = {b"xz": lzma.open, b"gz": gzip.open, b"bz2": bz2.open}


def pack_compiler_packages(debs: list[DebianPackageFile], archive: Path) -> None:
    """Download `debs`, whose checksums come from a signed index, and write their compiler to `archive`."""
    checksums = {deb["url"]: deb["sha256"] for deb in debs}

    @contextlib.contextmanager
    def download_package(url: str) -> Iterator[IO[bytes]]:
        with tempfile.TemporaryDirectory(dir=archive.parent) as temporary_directory:
            deb = Path(temporary_directory, "package.deb")
            downloads.download_file(url, deb, checksums[url])
            with _open_data_tar(deb) as stream:
                yield stream

    write_compiler_archive(str(archive), checksums, download_package)


@contextlib.contextmanager
def _open_data_tar(deb: Path) -> Iterator[IO[bytes]]:
    """A package is an ar archive, whose member data.tar.* contains its files."""
    with deb.open("r+b") as package:
        package.seek(len("!<arch>\n"))
        while (header := package.read(60)) and not header.startswith(b"data.tar"):
            size = int(header[48:58])
            package.seek(size + size % 2, os.SEEK_CUR)
        decompressor = _DECOMPRESSORS.get(header[:16].rstrip(b" /").rpartition(b".")[2])
        if not decompressor:
            raise ProvisioningError("A package uses a compression that is left to dpkg, such as zstd.")
        # gzip would reject the padding.
        package.truncate(package.tell() + int(header[48:58]))
        with decompressor(package) as stream:
            yield stream
