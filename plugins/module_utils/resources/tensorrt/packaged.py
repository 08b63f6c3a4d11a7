"""Queries dpkg's database for the headers' packages and checksums."""

import os
import re
from pathlib import Path
from typing import Dict, Iterable, NamedTuple

from ...core.commands import try_run
from ...system.dpkg import list_packages


class PackagedHeader(NamedTuple):
    package: str
    md5: str  # empty if the package has no checksums


def query_packaged_headers(directory: Path, names: Iterable[str]) -> Dict[str, PackagedHeader]:
    """Return the package and the checksum of each header in `names` that belongs to a package."""
    name_by_path = {os.path.realpath(str(directory / name)): name for name in names}
    search_output = try_run(["dpkg-query", "--search", *name_by_path]).output
    owners = {path: package for package, path in re.findall(r"^(\S+): (/.*)$", search_output, re.MULTILINE)}
    checksums = {}
    for package in set(owners.values()):
        listing = try_run(["dpkg-query", "--control-show", package, "md5sums"]).output
        for md5, path in re.findall(r"^(\w{32})  (.*)$", listing, re.MULTILINE):
            checksums["/" + path] = md5
    paths = owners.keys() & name_by_path.keys()
    return {name_by_path[path]: PackagedHeader(owners[path], checksums.get(path, "")) for path in paths}


def format_restore_remedy(directory: Path, names: Iterable[str]) -> str:
    """Return a clause on how to restore `names`. It pins the version, or apt would upgrade TensorRT."""
    packages = {header.package.split(":")[0] for header in query_packaged_headers(directory, names).values()}
    if not packages:
        return "unpack the headers again from the archive or the package that they came from."
    installed = list_packages()
    pins = " ".join(f"{name}={installed[name].version}" for name in sorted(packages))
    return f"run `sudo apt-get install --reinstall {pins}`."
