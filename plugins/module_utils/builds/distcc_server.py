"""A helper's side of distcc: a lease of its cores to one build.

The build's key reaches only a Unix socket. For each compile, systemd starts distccd behind it, as an
unprivileged account, in the compiler's private root and without a network. A board of the builder's
class also mounts its CUDA toolkit there, read-only.
"""

import glob
import io
import os
import pwd
import re
import socket
import sys
import tarfile
import time
import zipfile
from typing import Dict, List, Optional

from ..core import artifacts
from ..core.commands import run_command, try_run
from ..core.created_paths import create_parent_directories
from ..core.errors import ProvisioningError
from ..core.files import get_temporary_path, read_text, remove_path, replace_path, write_text
from ..core.paths import CUDA
from ..core.records import Record, load_record, save_record
from ..resources.base import lock_board
from ..resources.units import UNITS, run_systemctl
from ..system.build_paths import HELPER_USER, LEASES_RECORD
from ..system.build_types import HelperAccess
from . import distcc_relay
from .addresses import get_ssh_endpoint
from .capacity import validate_build_directory
from .compiler_archive import COMPILER_FILE_PATTERN
from .compilers import get_compiler_path, get_compiler_version, read_module_source
from .nvcc_jobs import SHELL
from .services import ensure_user, set_unit
from .types import LeaseRecord, LeaseRequest

HOME = "/var/lib/" + HELPER_USER
# In case no run releases the lease.
LEASE_SECONDS = 7 * 24 * 3600
_SOCKET_UNIT = """# Managed by edgelab.boards.
[Unit]
Description=Compiler for a build of edgelab.boards

[Socket]
ListenStream=/run/{name}.socket
SocketUser={user}
SocketMode=0600
RemoveOnStop=yes
Accept=yes
MaxConnections=256

[Install]
WantedBy=multi-user.target
"""
_SERVICE_UNIT = """# Managed by edgelab.boards.
[Unit]
Description=A compile for edgelab.boards

[Service]
ExecStart=-/usr/bin/distccd --inetd --log-stderr --log-level warning
Environment=DISTCC_CMDLIST=/compilers
StandardInput=socket
StandardError=journal
RootDirectory={root}
User={user}
NoNewPrivileges=yes
PrivateDevices=yes
PrivateNetwork=yes
PrivateTmp=yes
Nice=19
OOMScoreAdjust=1000
"""
# From CUDA 13, the code that nvcc generates includes <features.h>.
_CUDA_MOUNTS = (CUDA, "/usr/include")
_RELAY_MAIN = "import sys\nfrom edgelab.builds.distcc_relay import main\n\nmain(*sys.argv[1:])\n"


@lock_board()
def grant_lease(
    key: str,
    directory: str,
    request: LeaseRequest,
    compiles_cuda: bool,
    is_board: bool,
    upload: Optional[str],
) -> HelperAccess:
    if not re.fullmatch(r"ssh-ed25519 [A-Za-z0-9+/]+=*", request["public_key"]):
        raise ProvisioningError("The builder sent a malformed key.", "Check ssh-keygen on the builder.")
    access = _get_access(request["address"])
    validate_build_directory(directory)
    if upload:
        artifacts.import_upload_archive(upload)
    sha256 = request["sha256"]
    root = f"{directory}/compilers/{sha256[:12]}{'-cuda' if compiles_cuda else ''}"
    if not os.path.isdir(root):
        artifacts.require_artifacts([sha256])
        create_parent_directories(root)
        _create_root(artifacts.get_artifact_path(sha256), root, request["triplet"], compiles_cuda)
        artifacts.delete_artifacts([sha256])
    user = ensure_user(HELPER_USER, HOME, "/bin/sh")
    lease = LeaseRecord(root=root, public_key=request["public_key"], until=int(time.time()) + LEASE_SECONDS)
    lease["compiles_cuda"] = compiles_cuda
    if is_board:
        lease["admin_uid"] = int(os.environ.get("SUDO_UID", 0))
    _apply_leases({**_load_leases(), key: lease})
    try:
        _require_same_compiler(root, user, request)
    except ProvisioningError:
        revoke_leases([key])
        raise
    return access


@lock_board()
def release_leases(keys: List[str]) -> None:
    revoke_leases(keys)


def revoke_leases(keys: List[str]) -> None:
    _apply_leases({key: lease for key, lease in _load_leases().items() if key not in keys})


def _load_leases() -> Dict[str, LeaseRecord]:
    return dict(load_record(LEASES_RECORD).desired_state or {})


def _apply_leases(leases: Dict[str, LeaseRecord]) -> None:
    """Make the host serve exactly `leases`."""
    previous = _load_leases()
    leases = {key: lease for key, lease in leases.items() if lease["until"] > time.time()}
    # Added to the record first and removed from it last, so that an interruption leaves nothing unrecorded.
    save_record(LEASES_RECORD, Record({**previous, **leases}, {}))
    if leases:
        write_relay(HOME + "/relay.py")
    authorized_keys = "".join(_format_authorized_key(key, lease) for key, lease in sorted(leases.items()))
    write_text(HOME + "/.ssh/authorized_keys", authorized_keys)
    for name in map(_get_unit_prefix, previous.keys() - leases.keys()):
        try_run(["systemctl", "stop", name + ".socket", name + "@*.service"])
        remove_path(f"{UNITS}/{name}@.service")
        set_unit(name + ".socket", None)
    for key, lease in leases.items():
        name = _get_unit_prefix(key)
        mounts = f"BindReadOnlyPaths={' '.join(_CUDA_MOUNTS)}\n" if lease.get("compiles_cuda") else ""
        write_text(
            f"{UNITS}/{name}@.service", _SERVICE_UNIT.format(root=lease["root"], user=HELPER_USER) + mounts
        )
        set_unit(name + ".socket", _SOCKET_UNIT.format(name=name, user=HELPER_USER))
        run_systemctl("start", name + ".socket")
    for root in {lease["root"] for lease in previous.values()} - {lease["root"] for lease in leases.values()}:
        # Renamed first, so that a partly deleted root is never used.
        if os.path.isdir(root):
            remove_path(get_temporary_path(root))
            os.rename(root, get_temporary_path(root))
        remove_path(get_temporary_path(root))
    save_record(LEASES_RECORD, Record(leases, {}))


def write_relay(path: str) -> None:
    """Write a zip application with the board-side modules that are loaded, which include all that the relay needs."""
    package = distcc_relay.__name__.rsplit(".", 2)[0]
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as program:
        program.writestr("__main__.py", _RELAY_MAIN)
        for name, module in list(sys.modules.items()):
            if (name + ".").startswith(package + "."):
                member = "edgelab" + name[len(package) :].replace(".", "/")
                if hasattr(module, "__path__"):
                    program.writestr(member + "/__init__.py", "")
                else:
                    program.writestr(member + ".py", read_module_source(module))
    write_text(path, content.getvalue().decode("utf-8", "surrogateescape"))


def _get_unit_prefix(key: str) -> str:
    return f"edgelab-distcc-{key[:12]}"


def _format_authorized_key(key: str, lease: LeaseRecord) -> str:
    python = os.path.realpath(sys.executable)
    command = f"{python} -IS {HOME}/relay.py /run/{_get_unit_prefix(key)}.socket {lease['until']}"
    if "admin_uid" in lease:
        command += f" {lease['admin_uid']}"
    return f'restrict,command="{command}" {lease["public_key"]}\n'


def _create_root(archive: str, root: str, triplet: str, compiles_cuda: bool) -> None:
    with tarfile.open(archive, "r:") as tar:
        # The archive may come from a board, so it is not trusted.
        for member in tar:
            if not ((member.isfile() or member.issym()) and COMPILER_FILE_PATTERN.fullmatch(member.name)):
                cause = "The compiler's archive contains unexpected files."
                raise ProvisioningError(cause, "Prune the store, and run again.")
    temporary_root = get_temporary_path(root)
    remove_path(temporary_root)
    artifacts.unpack_archive(archive, temporary_root)
    # distccd does not start without usr/lib/distcc.
    for name in ("dev", "proc", "run", "sys", "tmp", "var/tmp", "usr/lib64", "usr/lib/distcc"):
        os.makedirs(f"{temporary_root}/{name}", exist_ok=True)
    for name in ("bin", "lib", "lib64"):
        os.symlink(f"usr/{name}", f"{temporary_root}/{name}")
    compilers = "".join(get_compiler_path(triplet, name) + "\n" for name in ("gcc", "g++"))
    if compiles_cuda:
        compilers += SHELL + "\n"
        for mount_point in _CUDA_MOUNTS:
            os.makedirs(temporary_root + mount_point)
    else:
        remove_path(temporary_root + SHELL)
    write_text(temporary_root + "/compilers", compilers)
    run_command(["sync", "--file-system", temporary_root], timeout=1800)
    replace_path(temporary_root, root)


def _require_same_compiler(root: str, user: pwd.struct_passwd, request: LeaseRequest) -> None:
    chroot = ["chroot", f"--userspec=+{user.pw_uid}:+{user.pw_gid}", root]
    version = get_compiler_version(request["triplet"], *chroot)
    if version != request["version"]:
        cause = f"The archive's compiler for it is gcc {version}, and the builder's is {request['version']}."
        raise ProvisioningError(cause, "Install the release's current g++ on the builder.")


def _get_access(builder_address: Optional[str]) -> HelperAccess:
    address, port = get_ssh_endpoint()
    if builder_address:
        # Connecting a UDP socket sends nothing. It only selects the local address that routes to the builder.
        family = socket.AF_INET6 if ":" in builder_address else socket.AF_INET
        with socket.socket(family, socket.SOCK_DGRAM) as route:
            if "%" not in builder_address and route.connect_ex((builder_address, 22)) == 0:
                address = route.getsockname()[0]
    key_paths = glob.glob("/etc/ssh/ssh_host_*_key.pub")
    keys = [" ".join((read_text(path) or "").split()[:2]) for path in key_paths]
    if not keys:
        raise ProvisioningError("It has no SSH server.", "Install openssh-server on it.")
    return {"address": address or "", "port": port, "host_keys": sorted(keys)}
