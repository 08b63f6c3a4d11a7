"""Creates a generation: one complete copy of the shared venv, immutable once it is in use."""

import glob
import os
from functools import partial
from itertools import starmap
from typing import Dict, List, Optional, Sequence

from ...core import paths
from ...core.artifacts import get_artifact_path, unpack_archive
from ...core.commands import run_command, try_run
from ...core.files import write_text
from ...core.records import compute_digest
from ...core.types import InstallableFile, NotRequired, TypedDict
from ..tensorrt.bindings import repair_bindings
from .manifest import DIGEST_INDEX, FORMAT, Manifest, create_entry, hash_path, scan_tree
from .script_sources import read_script
from .sharing import Donor, KnownDigests, Source, TreeAssembler
from .types import VenvDesiredState
from .wheels import compute_source_mtime, install_wheel

# JetPack binds these to the system Python. The rest of dist-packages would shadow the venv's packages.
# An image whose Python is newer than JetPack's, such as Ubuntu 20.04 on a Nano, has its bindings in the last.
_SYSTEM_PACKAGES = (
    "/usr/lib/python{}/dist-packages",
    "/usr/lib/python3/dist-packages",
    "/usr/local/lib/python{}/dist-packages",
)
# Maps a wheel's file name prefix to a line that the venv's Python runs at startup.
_STARTUP_LINES = {
    # Its OpenBLAS misdetects ARM cores, and crashes with an illegal instruction.
    "numpy-1.19.5-": "os.uname().machine == 'aarch64' and os.environ.setdefault('OPENBLAS_CORETYPE', 'ARMV8')",
    # The official wheels send usage reports from 1.29 on.
    "onnxruntime": "os.environ.setdefault('ORT_DISABLE_TELEMETRY', '1')",
}
_STACK_PATHS = f"""
# The C and C++ parts of the stacks.
for _stack in {paths.VENV}/opt/*; do
    [ -d "$_stack" ] || continue
    export PKG_CONFIG_PATH="$_stack/lib/pkgconfig${{PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}}"
    export CMAKE_PREFIX_PATH="$_stack${{CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}}"
done
unset _stack
[ ! -d {paths.TENSORRT_TREE} ] || export TENSORRT_ROOT={paths.TENSORRT_TREE}
"""


class LocalWheel(TypedDict):
    name: str
    sha256: str
    path: str
    # The path of its bytecode archive.
    bytecode: NotRequired[Optional[str]]


def get_site_packages(root: str, python_version: str) -> str:
    return f"{root}/lib/python{python_version}/site-packages"


def find_system_modules(names: List[str], python_version: str) -> List[str]:
    """Return the files and directories of the modules in `names` that the system Python has."""
    module_paths: List[str] = []
    for name in names:
        for stem in (f"{pattern.format(python_version)}/{name}" for pattern in _SYSTEM_PACKAGES):
            matches = [path for suffix in ("", ".*so", ".py") for path in glob.glob(stem + suffix)]
            if matches:
                module_paths += matches + glob.glob(f"{stem}-*-info")
                break
    return sorted(module_paths)


def create_venv(root: str, home: str, python: str, python_version: str, wheels: Sequence[LocalWheel]) -> str:
    """Create a venv in `root`, for use under the path `home`. Return its site-packages."""
    run_command([python, "-IB", "-m", "venv", "--without-pip", "--prompt", "edgelab", root])
    packages = get_site_packages(root, python_version)
    for wheel in wheels:
        _unpack_wheel(wheel, root, home, python_version)
    _write_startup_lines(packages, [wheel["name"] for wheel in wheels])
    return packages


def _unpack_wheel(wheel: LocalWheel, root: str, home: str, python_version: str) -> None:
    packages, bytecode = get_site_packages(root, python_version), wheel.get("bytecode")
    mtime = compute_source_mtime(wheel["sha256"])
    install_wheel(wheel["path"], root, packages, f"{home}/bin/python", mtime)
    if bytecode:
        unpack_archive(bytecode, packages)


def _write_startup_lines(packages: str, wheel_names: List[str]) -> None:
    prefixes = [key for key in _STARTUP_LINES if any(name.startswith(key) for name in wheel_names)]
    lines = [f"import os; {_STARTUP_LINES[prefix]}\n" for prefix in prefixes]
    write_text(f"{packages}/edgelab-startup.pth", "".join(lines))


def link_modules(packages: str, system_modules: List[str]) -> None:
    for source in system_modules:
        symlink = os.path.join(packages, os.path.basename(source))
        if not os.path.lexists(symlink):
            os.symlink(source, symlink)


def list_sources(desired_state: VenvDesiredState) -> List[Source]:
    """Return what a generation is unpacked from, in order."""
    sources = []
    for wheel in desired_state["wheels"]:
        bytecode = (desired_state.get("bytecode") or {}).get(wheel["sha256"])
        checksums = [wheel["sha256"], *filter(None, [bytecode])]
        unpack = partial(_unpack_and_compile, wheel, bytecode, desired_state)
        sources.append(Source(wheel["sha256"], checksums, wheel["unpacked"], unpack))
    for name, stack in sorted(desired_state["stacks"].items()):
        checksums = [archive["sha256"] for archive in stack["archives"]]
        size = sum(archive["unpacked"] for archive in stack["archives"])
        if checksums:
            key = compute_digest([name, checksums])
            sources.append(Source(key, checksums, size, partial(_unpack_archives, name, checksums)))
    return sources


def _unpack_and_compile(
    wheel: InstallableFile, bytecode: Optional[str], desired_state: VenvDesiredState, root: str
) -> None:
    sha256, version = wheel["sha256"], desired_state["python_version"]
    local_wheel = LocalWheel(
        name=wheel["name"],
        sha256=sha256,
        path=get_artifact_path(sha256),
        bytecode=bytecode and get_artifact_path(bytecode),
    )
    _unpack_wheel(local_wheel, root, paths.VENV, version)
    # Users cannot write here, so without bytecode every import would compile again.
    if not bytecode:
        # The status is ignored: wheels ship templates and files for other Pythons that do not compile.
        options = ["-qq", "-j", "0", "-x", "/tests?/", get_site_packages(root, version)]
        try_run([desired_state["python"], "-IB", "-m", "compileall", *options], 3600)


def _unpack_archives(stack_name: str, checksums: List[str], root: str) -> None:
    for sha256 in checksums:
        unpack_archive(get_artifact_path(sha256), f"{root}/opt/{stack_name}")


def get_python_identity(desired_state: VenvDesiredState) -> List[str]:
    return [desired_state["python"], desired_state["python_version"]]


def create_generation(
    root: str, desired_state: VenvDesiredState, system_modules: List[str], donor: Donor
) -> Manifest:
    """Create a generation in `root`, with hard links to each identical file of `donor`."""
    python = desired_state["python"]
    packages = create_venv(root, paths.VENV, python, desired_state["python_version"], [])
    _write_startup_lines(packages, [wheel["name"] for wheel in desired_state["wheels"]])
    _rewrite_activation_scripts(root)
    assembler = TreeAssembler(root, donor)
    sources = assembler.add_sources(list_sources(desired_state))
    link_modules(packages, system_modules)
    repair_bindings(packages)
    install_startup_hook(packages, python)
    return create_manifest(root, desired_state, sources, assembler.digests)


def install_startup_hook(packages: str, python: str) -> None:
    hook = f"{packages}/_edgelab_startup.py"
    write_text(hook, read_script("startup_hook"))
    run_command([python, "-IBS", "-m", "py_compile", hook])
    # Python reads .pth files in alphabetical order, and the hook also resolves the paths that the others add.
    write_text(f"{packages}/zzz-edgelab.pth", "import _edgelab_startup; _edgelab_startup.pin_generation()\n")


def create_manifest(
    root: str, desired_state: VenvDesiredState, sources: Dict[str, Dict[str, str]], digests: KnownDigests
) -> Manifest:
    """`sources` has the digests of each source's own files, which a later source may have replaced."""
    entries = {}
    for path, status in scan_tree(root).items():
        inode, digest = digests.get(path, (None, ""))
        entries[path] = create_entry(
            status, digest if inode == status.st_ino else hash_path(f"{root}/{path}", status)
        )

    def is_unchanged(path: str, digest: str) -> bool:
        # Wheels of one namespace have the same __init__.py, and bytecode that differs only in its header.
        return path.endswith(".pyc") or entries[path][DIGEST_INDEX] == digest

    return Manifest(
        format=FORMAT,
        python=get_python_identity(desired_state),
        files=entries,
        sources={key: list(own) for key, own in sources.items() if all(starmap(is_unchanged, own.items()))},
        imports=None,
    )


def _rewrite_activation_scripts(root: str) -> None:
    """Replace `root` with the symlink's path, so that an open shell follows upgrades and keeps working."""
    for script in glob.glob(f"{root}/bin/[Aa]ctivate*"):
        with open(script, encoding="utf-8") as stream:
            text = stream.read().replace(root, paths.VENV)
        write_text(script, text + _STACK_PATHS if script.endswith("/activate") else text)
