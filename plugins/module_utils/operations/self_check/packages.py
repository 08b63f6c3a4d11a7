"""Assumptions about dpkg, apt and the trusted certificates."""

import os
import re
import tempfile
from functools import lru_cache

from ...core.commands import CommandResult, run_command, try_run
from ...core.files import read_text
from ...resources.proxy import SYSTEM_CERTIFICATES, TRUST_TOOL
from ...system import dpkg
from ...system.apt import list_source_files, parse_downloads
from .checks import NotApplicableError, Observation, add_assumption, define_check, expect_empty


@lru_cache(maxsize=None)
def _get_cache_directory() -> "tempfile.TemporaryDirectory[str]":
    """Return a directory in memory that lasts until the process ends. Most of apt's time goes into its cache."""
    return tempfile.TemporaryDirectory(prefix="edgelab-check-", dir="/dev/shm")


def _run_apt(*arguments: str) -> CommandResult:
    # Even in a dry run, apt would otherwise write its caches and its planner's log to the disk.
    cache = f"Dir::Cache::pkgcache={_get_cache_directory().name}/pkgcache.bin"
    options = ["-o", cache, "-o", "Dir::Cache::srcpkgcache=", "-o", "Dir::Log::Planner="]
    return try_run(["apt-get", "-q", *options, *arguments], timeout=600)


@define_check("dpkg_database", "every playbook")
@add_assumption("dpkg's listing is parsed, and no installation is incomplete.")
def check_dpkg_database() -> Observation:
    packages = dpkg.list_packages()
    dpkg.validate_database(packages)
    return "dpkg" in packages, f"{len(packages)} packages"


@define_check("apt_dependencies", "base_packages and builds")
@add_assumption("apt reads its settings, and finds no unmet dependency.")
def check_apt_dependencies() -> Observation:
    status, output = _run_apt("--dry-run", "check")
    # Do not quote the output: it names the lab's private repositories and packages.
    error = "unmet dependencies" if "nmet dependencies" in output else "an error"
    version = run_command(["apt-get", "--version"]).partition("\n")[0]
    return status == 0, version + (f"; `apt-get check` reports {error}" if status else "")


@define_check("apt_sources", "base_packages and builds")
@add_assumption("No apt source still contains NVIDIA's placeholder for the SoC.")
def check_apt_sources() -> Observation:
    count = sum(len(re.findall(r"(?m)^deb.*<SOC>", read_text(path) or "")) for path in list_source_files())
    return not count, f"{count} lines with <SOC>"


@define_check("apt_downloads", "offline bundles")
@add_assumption("apt names the URL and the SHA-256 of a package that it would download.")
def check_apt_downloads() -> Observation:
    listing = _run_apt("--yes", "--print-uris", "-o", "Acquire::ForceHash=SHA256", "install", "ccache", "ed")
    url_count = len(re.findall(r"(?m)^'https?://", listing.output))
    if not url_count:
        raise NotApplicableError("apt's lists have no package to download")
    parsed_count = len(parse_downloads(listing.output))
    return parsed_count == url_count, f"{parsed_count} of {url_count} lines parsed"


@define_check("boot_packages", "base_hold_boot_packages", family="jetson")
@add_assumption("L4T's boot loader, kernel and core are packages that can be held.")
def check_boot_packages() -> Observation:
    names = sorted(filter(dpkg.BOOT_PACKAGES.match, dpkg.list_packages()))
    return bool(names), ", ".join(names) or "none is installed"


@define_check("certificates", "boards_proxy_ca")
@add_assumption("update-ca-certificates writes the bundle to the path that we configure programs with.")
def check_certificates() -> Observation:
    if "ca-certificates" not in dpkg.list_packages():
        raise NotApplicableError("not installed yet; base_packages installs it")
    missing = [path for path in (TRUST_TOOL, SYSTEM_CERTIFICATES) if not os.path.exists(path)]
    return expect_empty(missing, "missing", SYSTEM_CERTIFICATES)
