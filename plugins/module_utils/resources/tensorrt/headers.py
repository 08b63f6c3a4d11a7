"""Finds, reads and writes TensorRT's headers, and generates a source that includes them all."""

import os
import re
from pathlib import Path
from typing import Dict, List, Set

from ...core.errors import ProvisioningError
from ...core.files import write_text

Headers = Dict[str, bytes]  # by path relative to the include directory

_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*(?:"([^"\r\n]+)"|<(Nv[^>\r\n]+)>)', re.MULTILINE)


def list_headers(directory: Path) -> List[str]:
    """List the headers in `directory` by file name pattern, since JetPack mixes them with the system's."""
    paths = [*directory.glob("Nv*.h"), *directory.glob("impl/Nv*.h")]
    return sorted(str(path.relative_to(directory)) for path in paths)


def _parse_includes(name: str, text: bytes) -> Set[str]:
    """Return the relative paths to which the #include lines of the header `name` may resolve."""
    paths = set()
    for quoted, bracketed in _INCLUDE.findall(text):
        for base in (os.path.dirname(name), ""):
            paths.add(os.path.normpath(os.path.join(base, os.fsdecode(quoted or bracketed))))
    return {path for path in paths if not path.startswith(("/", "../"))}


def read_headers(directory: Path) -> Headers:
    """Read TensorRT's headers in `directory`, and the files there that they include."""
    pending = list_headers(directory)
    if not any(name.startswith("NvInfer") for name in pending):
        raise _create_no_headers_error(directory)
    headers: Headers = {}
    while pending:
        name = pending.pop()
        if name in headers:
            continue
        try:
            headers[name] = (directory / name).read_bytes()
        except OSError as error:
            cause = f"The TensorRT header {directory / name} cannot be read: {error.strerror}."
            raise ProvisioningError(cause, "Restore the file, or make it readable.") from error
        pending += [path for path in _parse_includes(name, headers[name]) if (directory / path).is_file()]
    return headers


def write_headers(directory: Path, headers: Headers) -> None:
    for name, text in headers.items():
        write_text(str(directory / name), text.decode("utf-8", "surrogateescape"))


def list_files(directory: Path) -> List[str]:
    """List the files and symlinks under `directory` recursively, without following symlinks."""
    paths = []
    for parent, subdirectories, files in os.walk(str(directory)):
        symlinks = [name for name in subdirectories if os.path.islink(os.path.join(parent, name))]
        paths += [os.path.relpath(os.path.join(parent, name), str(directory)) for name in files + symlinks]
    return sorted(paths)


def _create_no_headers_error(directory: Path) -> ProvisioningError:
    reason = "contains no TensorRT headers (NvInfer*.h)" if directory.is_dir() else "is not a directory"
    candidates = [*directory.glob("include/NvInfer.h"), *directory.glob("*-linux-gnu/NvInfer.h")]
    remedy = (
        f"They are in {min(candidates).parent}: specify that directory."
        if candidates
        else "Specify the directory of TensorRT's NvInfer.h. On a Jetson that is /usr/include/aarch64-linux-gnu, "
        "once the package libnvinfer-dev is installed."
    )
    return ProvisioningError(f"{directory} {reason}.", remedy)


def generate_include_source(headers: Headers) -> str:
    """Return C++ that includes all `headers` through the outermost, since some reject direct inclusion."""
    includes = {name: _parse_includes(name, text) & set(headers) for name, text in headers.items()}
    nested = {path for paths in includes.values() for path in paths}
    reached: Set[str] = set()
    lines = []
    for name in sorted(headers, key=lambda name: (name != "NvInfer.h", name in nested, name)):
        if name not in reached:
            lines.append(f'#include "{name}"\n')
        frontier = {name}
        while frontier:
            reached |= frontier
            frontier = {path for header in frontier for path in includes[header]} - reached
    return "".join(lines)
