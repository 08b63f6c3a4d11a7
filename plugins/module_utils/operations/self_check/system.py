"""Assumptions about the user land, the kernel's files and the disks."""

import os
import re
import shutil

from ...builds.compilers import get_compiler_version
from ...core import paths
from ...core.commands import ENVIRONMENT, get_output_tail, run_command, try_run
from ...core.disks import RESERVED_BYTES, format_size, get_disk
from ...core.files import find_existing_ancestor, require_protected_path
from ...core.records import list_record_names, load_record
from ...resources.swap import get_swap_rejection_reason, list_active_swaps
from ...system.facts import system
from ...system.facts.gather import gather_facts
from .checks import NotApplicableError, Observation, add_assumption, define_check, expect_empty

# The programs that a run calls and never installs.
PROGRAMS = (
    "/bin/sh", "/bin/rm", "/bin/sed", "apt-cache", "apt-get", "apt-mark", "chpasswd", "date", "df", "dpkg",
    "dpkg-deb", "dpkg-query", "find", "gpasswd", "gzip", "journalctl", "ldconfig", "ldd", "mkswap",
    "mktemp", "sha256sum", "ssh-keygen", "sshd", "swapoff", "swapon", "sync", "systemctl", "systemd-run",
    "tar", "useradd", "userdel", "who",
)  # fmt: skip
MANAGED_DIRECTORIES = (paths.HOME, paths.STATE, paths.ARTIFACTS, paths.SWAP_DIRECTORY, "/etc/systemd/system")
# What the private Python requires.
MIN_GLIBC_VERSION = (2, 17)


@define_check("facts", "every playbook")
@add_assumption("The facts can be gathered, and they name a distribution, its version and a C++ library.")
def check_facts() -> Observation:
    board_facts = gather_facts()
    observed = ", ".join(f"{name}={value}" for name, value in board_facts.items() if value is not None)
    return all(board_facts[name] for name in ("os", "os_version", "glibcxx", "cxxabi")), observed


@define_check("architecture", "the selection of wheels and compilers")
@add_assumption("The user land is arm64, armhf or amd64, and dpkg agrees with its programs.")
def check_architecture() -> Observation:
    dpkg_arch = run_command(["dpkg", "--print-architecture"]).strip()
    shell_arch = system.detect_architecture()
    return system.ARCHITECTURES.get(dpkg_arch) == shell_arch, f"dpkg: {dpkg_arch}; /bin/sh: {shell_arch[0]}"


@define_check("glibc", "the private Python and every wheel")
@add_assumption("The C library is glibc 2.17 or later.")
def check_glibc() -> Observation:
    version = system.get_glibc_version()
    return system.parse_version(version or "") >= MIN_GLIBC_VERSION, str(version)


@define_check("loader_cache", "the verification of wheels")
@add_assumption("Our parser and `ldconfig -p` list the same libraries in the loader's cache.")
def check_loader_cache() -> Observation:
    expected = set(re.findall(r"^\s+(\S+) \(", run_command(["ldconfig", "-p"]), re.MULTILINE))
    parsed = system.list_cached_libraries()
    observed = f"{len(expected)} libraries, of which {len(expected ^ parsed)} differ"
    return bool(expected) and expected == parsed, observed


@define_check("locale", "file names outside ASCII, and programs' output")
@add_assumption("The locale C.UTF-8 exists.")
def check_locale() -> Observation:
    charmap = get_output_tail(try_run(["locale", "charmap"]).output, 1)
    return charmap == "UTF-8", charmap


@define_check("programs", "every playbook")
@add_assumption("The programs that a run calls are in the default directories, and tar is GNU's.")
def check_programs() -> Observation:
    missing = [name for name in PROGRAMS if not shutil.which(name, path=ENVIRONMENT["PATH"])]
    if "tar" not in missing and "GNU tar" not in try_run(["tar", "--version"]).output:
        missing.append("GNU tar")
    return expect_empty(missing, "missing", f"all {len(PROGRAMS)} are present")


@define_check("system_python", "the shared venv")
@add_assumption("The system's python3 has the venv module.")
def check_system_python() -> Observation:
    version = system.get_python_version()
    if system.parse_version(version or "") < (3, 6):
        raise NotApplicableError(f"python3 is {version or 'missing'}, so the private Python is used")
    status, output = try_run([paths.SYSTEM_PYTHON, "-BISc", "import venv"])
    return status == 0, f"{version} {get_output_tail(output, 1)}".strip()


@define_check("compiler", "builds on the board")
@add_assumption("The g++ that builds call by its full name is the version of plain gcc.")
def check_compiler() -> Observation:
    if not shutil.which("g++", path=ENVIRONMENT["PATH"]):
        raise NotApplicableError("no g++ yet; a build installs it")
    triplet = system.detect_architecture()[1]
    gcc_version, cxx_version = system.get_gcc_version(), get_compiler_version(triplet)
    return gcc_version == cxx_version, f"gcc: {gcc_version}; {triplet}-g++: {cxx_version}"


@define_check("kernel_files", "swap, builds and reboots")
@add_assumption("/proc shows the available memory, the swap, a boot id and the OOM score.")
def check_kernel_files() -> Observation:
    meminfo = system.read_meminfo()
    missing = [name for name in ("MemTotal", "MemAvailable", "SwapTotal") if name not in meminfo]
    missing += [path for path in ("/proc/swaps", "/proc/self/oom_score_adj") if not os.path.exists(path)]
    missing += [] if system.read_boot_id() else ["the boot id"]
    return expect_empty(missing, "missing", f"{len(list_active_swaps())} swap areas")


@define_check("swap_disk", "swap_size with the default swap_path")
@add_assumption("The default swap file's file system supports swap files.")
def check_swap_disk() -> Observation:
    filesystem = get_disk(paths.SWAP_DIRECTORY).filesystem
    reason = get_swap_rejection_reason(filesystem, os.uname().release)
    return not reason, reason or filesystem


@define_check("disks", "every change")
@add_assumption("The managed directories are on writable disks with 256 MB free.")
def check_disks() -> Observation:
    free = {path: get_disk(path).free_bytes for path in (*MANAGED_DIRECTORIES, "/var/tmp")}
    errors = [f"{path} is read-only" for path in free if _has_mount_flag(path, os.ST_RDONLY)]
    errors += [f"{path} has {format_size(size)} free" for path, size in free.items() if size < RESERVED_BYTES]
    return expect_empty(errors, "unusable", f"at least {format_size(min(free.values()))} free")


@define_check("runs_programs", "the private Python, the stacks and builds")
@add_assumption("/var/tmp, /var/lib and /opt/edgelab allow executing programs.")
def check_executable_mounts() -> Observation:
    noexec = [path for path in ("/var/tmp", "/var/lib", paths.HOME) if _has_mount_flag(path, os.ST_NOEXEC)]
    return expect_empty(noexec, "noexec", "none is noexec")


@define_check("protected_folders", "every change")
@add_assumption("No ordinary user can write to the managed directories, or to their parents.")
def check_directory_permissions() -> Observation:
    for path in MANAGED_DIRECTORIES:
        require_protected_path(path)
    return True, "only root or the admin can"


@define_check("records", "every playbook")
@add_assumption("The records of earlier runs can be loaded.")
def check_records() -> Observation:
    by_name = {name: load_record(name) for name in list_record_names()}
    if not by_name:
        raise NotApplicableError("never provisioned")
    return True, ", ".join(name + " (unfinished)" * record.unfinished for name, record in by_name.items())


def _has_mount_flag(path: str, flag: int) -> bool:
    return bool(os.statvfs(find_existing_ancestor(path)).f_flag & flag)
