"""What a builder prepares for its helpers: a key, distcc's client, and a compiler from its OS release.

The board's apt finds the packages, since it has the right mirror, proxy and archive key whatever a helper runs.
"""

import contextlib
import glob
import os
import re
import shutil
import subprocess
import tempfile
from typing import IO, Dict, Iterator, List, Sequence, cast

from ..core.commands import ENVIRONMENT, get_output_tail, run_command, try_run
from ..core.created_paths import create_parent_directories, is_created_path, record_created_path
from ..core.errors import ProvisioningError
from ..core.files import get_temporary_path, read_text, remove_path, replace_path, write_text
from ..core.temporary_paths import track_temporary_path
from ..core.types import DebianPackageFile
from ..resources.base import lock_board
from ..system.apt import apply_mirrors, configure_apt, parse_downloads
from ..system.build_paths import BUILD_USER, BUILDS_DIRECTORY, BuildPaths, chown_to_admin
from ..system.facts.system import ARCHITECTURES, detect_architecture, read_os_release
from .addresses import get_ssh_endpoint
from .capacity import create_conflict_error, validate_build_directory
from .compiler_archive import CUDA_JOB_PACKAGES, has_compiler_files, write_compiler_archive
from .compilers import get_compiler_version
from .services import ensure_user
from .types import DistccClient

APT_LOCK_TIMEOUT_SECONDS = 600
_APT_CONFIG = """
#clear APT::Architectures;
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear APT::Default-Release;
APT::Architecture "{arch}";
APT::Architectures {{ "{arch}"; }};
APT::Get::AllowUnauthenticated "false";
Acquire::AllowInsecureRepositories "false";
Dir::Etc::SourceList "{directory}/sources.list";
Dir::Etc::SourceParts "{directory}/none";
Dir::Etc::PreferencesParts "{directory}/none";
Dir::State "{directory}";
Dir::State::lists "{directory}/lists";
Dir::State::status "{directory}/status";
Dir::Cache "{directory}";
Dir::Cache::pkgcache "pkgcache.bin";
Dir::Cache::srcpkgcache "";
Acquire::ForceHash "SHA256";
"""


@lock_board()
def prepare_client(key: str, directory: str, mirrors: Dict[str, str]) -> DistccClient:
    """Generate the private key here, so that it never leaves the build's control directory."""
    validate_build_directory(directory)
    paths = BuildPaths(os.path.join(BUILDS_DIRECTORY, key), "")
    ensure_user()
    os.makedirs(paths.control, exist_ok=True)
    if not (read_text(paths.helper_key) and read_text(paths.helper_key + ".pub")):
        for path in (paths.helper_key, paths.helper_key + ".pub"):
            remove_path(path)
        run_command(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", paths.helper_key])
    shutil.chown(paths.helper_key, "root", BUILD_USER)
    os.chmod(paths.helper_key, 0o640)
    return {
        "public_key": (read_text(paths.helper_key + ".pub") or "").strip(),
        "address": get_ssh_endpoint()[0],
        "version": get_compiler_version(detect_architecture()[1]),
        "client": _ensure_private_client(directory, mirrors),
    }


def _ensure_private_client(directory: str, mirrors: Dict[str, str]) -> str:
    """Installing the package would start a daemon on some releases, which anyone on the board could use."""
    client = directory + "/distcc"
    if os.access(client, os.X_OK) and try_run([client, "--version"]).status == 0:
        return client
    record_created_path(client)
    if not is_created_path(client):
        raise create_conflict_error(client)
    with _create_download_directory(directory) as downloads:
        options = ["-o", f"Dir::Cache::archives={downloads}/archives"]
        _run_apt_install(options, ["--download-only", "--reinstall", "distcc"], mirrors)
        debs = glob.glob(downloads + "/archives/distcc_*.deb")
        run_command(["dpkg-deb", "--extract", *debs, downloads + "/files"])
        remove_path(get_temporary_path(client))
        shutil.copy(downloads + "/files/usr/bin/distcc", get_temporary_path(client))
    os.sync()
    replace_path(get_temporary_path(client), client)
    return client


@lock_board()
def list_compiler_packages(directory: str, arch: str, mirrors: Dict[str, str]) -> List[DebianPackageFile]:
    """Return the packages of distccd and the compiler for a helper of `arch`, if all have HTTP URLs."""
    with _create_download_directory(directory) as downloads:
        listing = _query_compiler("--print-uris", downloads, arch, mirrors)
    debs = list(parse_downloads(listing).values())
    complete = len(debs) == len(re.findall(r"^'", listing, re.MULTILINE))
    return [deb for deb in debs if complete and has_compiler_files(deb["name"])]


@lock_board()
def pack_compiler(directory: str, helper_arch: str, mirrors: Dict[str, str]) -> str:
    """Create the compiler archive for a controller that cannot, and return its path."""
    with _create_download_directory(directory) as downloads:
        _query_compiler("--download-only", downloads, helper_arch, mirrors)
        debs = filter(has_compiler_files, glob.glob(downloads + "/archives/*.deb"))
        write_compiler_archive(downloads + "/compiler.tar", debs, _open_data_tar)
        descriptor, archive = tempfile.mkstemp(".tar", "compiler-", directory)
        os.close(descriptor)
        os.replace(downloads + "/compiler.tar", archive)
    with open(archive, "rb") as stream:
        chown_to_admin(stream)
    return archive


def _query_compiler(option: str, downloads: str, helper_arch: str, mirrors: Dict[str, str]) -> str:
    arch = next(name for name, (machine, _) in ARCHITECTURES.items() if machine == helper_arch)
    builder_arch, triplet = detect_architecture()
    compiler = "g++" if builder_arch == helper_arch else "g++-" + triplet.replace("_", "-")
    query = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI) $(RELEASE)"]
    sources = render_apt_sources(run_command(query), read_os_release(), arch, mirrors)
    for name in ("lists/partial", "none"):
        os.makedirs(f"{downloads}/{name}")
    write_text(downloads + "/status", "")
    write_text(downloads + "/sources.list", sources, 0o600)
    write_text(downloads + "/apt.conf", _APT_CONFIG.format(arch=arch, directory=downloads))
    return _run_apt_install(
        ["-c", downloads + "/apt.conf"], [option, compiler, "distcc", *CUDA_JOB_PACKAGES], {}
    )


def render_apt_sources(listing: str, release: Dict[str, str], arch: str, mirrors: Dict[str, str]) -> str:
    """Return the board's apt sources for `arch`. Only the distribution's key is trusted, so no PPA is."""
    system = "ubuntu" if "ubuntu" in (release.get("ID"), *release.get("ID_LIKE", "").split()) else "debian"
    codename = release.get("UBUNTU_CODENAME") or release.get("VERSION_CODENAME") or "stable"
    suites = re.compile(rf"({re.escape(codename)}|(old)*stable)(-updates|-security|/updates)?")
    options = f"arch={arch} target=Packages signed-by=/usr/share/keyrings/{system}-archive-keyring.gpg"
    lines = []
    for address, _, suite in (line.partition(" ") for line in listing.splitlines()):
        if suites.fullmatch(suite):
            if system == "ubuntu" and arch == "amd64":
                # Ubuntu and its mirrors serve x86 separately from the ports.
                address = re.sub(r"//(\w+\.)?ports\.ubuntu\.com/.*", "//archive.ubuntu.com/ubuntu/", address)
                address = address.replace("/ubuntu-ports", "/ubuntu")
            components = "main universe" if system == "ubuntu" else "main"
            lines.append(f"deb [{options}] {apply_mirrors(address, mirrors)} {suite} {components}\n")
    if not lines:
        cause = f"The builder has no apt source for {codename}."
        raise ProvisioningError(cause, "Add its distribution's archive.")
    return "".join(sorted(set(lines)))


@contextlib.contextmanager
def _create_download_directory(directory: str) -> Iterator[str]:
    downloads = get_temporary_path(directory + "/downloading")
    create_parent_directories(downloads)
    remove_path(downloads)
    with track_temporary_path(downloads):
        os.makedirs(downloads + "/archives/partial")
        yield downloads
        remove_path(downloads)


def _run_apt_install(options: Sequence[str], arguments: Sequence[str], mirrors: Dict[str, str]) -> str:
    """Return the output of `apt-get install`. `arguments` must prevent the installation itself."""
    install = [*options, "install", "--yes", "--no-install-recommends", *arguments]
    with configure_apt({"mirrors": mirrors}, APT_LOCK_TIMEOUT_SECONDS) as apt:
        result = apt(*install)
        if result.status:
            # One source that fails need not stop the others.
            update, result = apt(*options, "update"), apt(*install)
    if result.status:
        update_errors = re.findall(r"^[EW]: .*", update.output, re.MULTILINE)
        detail = " ".join([*update_errors[:1], get_output_tail(result.output, 1)])
        raise ProvisioningError(
            f"The builder's apt could not fetch distcc or a compiler: {detail}",
            "Check that its mirror serves the helper's architecture too, or name one in boards_mirrors.",
        )
    return result.output


@contextlib.contextmanager
def _open_data_tar(deb: str) -> Iterator[IO[bytes]]:
    command = ["dpkg-deb", "--fsys-tarfile", deb]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=ENVIRONMENT) as unpacker:
        yield cast(IO[bytes], unpacker.stdout)
        unpacker.communicate()
    if unpacker.returncode:
        raise ProvisioningError(f"Could not unpack {os.path.basename(deb)}.", "Check the builder's disk.")


@lock_board()
def delete_compiler_archive(directory: str, archive: str) -> None:
    remove_path(os.path.join(directory, os.path.basename(archive)))
