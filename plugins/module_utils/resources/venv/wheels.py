"""Unpacks a verified wheel into a venv. pip would cost seconds a call, and run code as root."""

import os
import re
import shutil
from functools import lru_cache
from typing import Dict, Optional

from ...core.errors import ProvisioningError

_SCRIPT_TEMPLATE = """#!{python}
import sys
from {module} import {name}
if __name__ == "__main__":
    sys.exit({function}())
"""


def compute_source_mtime(sha256: str) -> int:
    """Return the mtime that the modules and bytecode of wheel `sha256` share. It distinguishes equal file names."""
    year_2000_timestamp = 946684800
    return year_2000_timestamp + int(sha256[:7], 16)


def install_wheel(
    wheel: str, root: str, site_packages: str, python: str, mtime: Optional[int] = None
) -> None:
    """Unpack `wheel` into the venv `root`. Its commands start `python`, and its modules get `mtime`."""
    # Imported here, since a converged board unpacks nothing.
    import zipfile

    scripts = os.path.join(root, "bin")
    scheme = {
        "purelib": site_packages,
        "platlib": site_packages,
        "scripts": scripts,
        "headers": os.path.join(root, "include"),
        "data": root,
    }
    create_directory = lru_cache(maxsize=None)(_create_directory)
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            if member.is_dir():
                continue
            path = _resolve_destination(member.filename, site_packages, scheme)
            create_directory(os.path.dirname(path))
            is_script = os.path.dirname(path) == scripts
            with archive.open(member) as source, open(path, "wb") as target:
                if is_script:
                    target.write(re.sub(rb"^#!pythonw?", b"#!" + python.encode(), source.readline()))
                shutil.copyfileobj(source, target, 1024**2)
            if is_script or member.external_attr >> 16 & 0o111:
                os.chmod(path, 0o755)
            if mtime and path.endswith(".py"):
                os.utime(path, (mtime, mtime))
            if re.fullmatch(r"[^/]+\.dist-info/entry_points\.txt", member.filename):
                _write_commands(archive.read(member).decode(), scripts, python)


def _create_directory(directory: str) -> None:
    if os.path.realpath(directory) != directory:
        raise create_traversal_error(directory)
    os.makedirs(directory, exist_ok=True)


def create_traversal_error(name: str) -> ProvisioningError:
    return ProvisioningError(f"A wheel would write {name} outside its directory.", "Use a trusted wheel.")


def _resolve_destination(name: str, site_packages: str, scheme: Dict[str, str]) -> str:
    match = re.fullmatch(r"[^/]+\.data/([^/]+)/(.+)", name)
    base, relative = (scheme.get(match.group(1)), match.group(2)) if match else (site_packages, name)
    path = os.path.normpath(os.path.join(base or "/", relative))
    # bin/python is a symlink to the system's interpreter, which a write would follow.
    if base is None or not path.startswith(base + os.sep) or os.path.islink(path):
        raise create_traversal_error(name)
    return path


def _write_commands(entry_points: str, scripts: str, python: str) -> None:
    import configparser

    parser = configparser.ConfigParser(delimiters=("=",), interpolation=None, strict=False)
    parser.optionxform = str  # type: ignore[assignment,method-assign]
    parser.read_string(entry_points)
    for section in set(parser.sections()) & {"console_scripts", "gui_scripts"}:
        for command, reference in parser.items(section):
            match = re.match(r"([\w.]+)\s*:\s*((\w+)[\w.]*)", reference)
            if match:
                path = _resolve_destination(command, scripts, {})
                _create_directory(os.path.dirname(path))
                module, function, name = match.groups()
                text = _SCRIPT_TEMPLATE.format(python=python, module=module, name=name, function=function)
                with open(path, "w", encoding="utf-8") as script:
                    script.write(text)
                os.chmod(path, 0o755)
