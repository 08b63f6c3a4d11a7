"""Packs conda-forge's Python for a board."""

import re
import tempfile
from pathlib import Path
from typing import TypedDict

from ..core.private_python import PRIVATE_HOME, PRIVATE_VERSION
from ..python_packages.conda import CondaTarget, install_conda, pack_prefix
from ..store.verification_cache import require_verified
from ..verification.archive import verify_archive
from ..verification.target import Target

ARCHIVE_NAME = "python.tar.gz"
MIN_GLIBC = "2.17"
# Documentation, tests, static libraries and conda's metadata: a third of the size.
_EXCLUDED = re.compile(r"(conda-meta|share/(doc|man|info)|man|lib/python[\d.]+/(test|idlelib))(/|$)|.*\.a$")


class InterpreterDetails(TypedDict):
    version: str
    arch: str
    packages: dict[str, str]
    unpacked: int


def pack_interpreter(arch: str, channel: str, output_directory: Path) -> InterpreterDetails:
    with tempfile.TemporaryDirectory(dir=output_directory) as temporary_directory:
        root, specs = Path(temporary_directory, "root"), [f"python {PRIVATE_VERSION}.* *_cpython"]
        packages = install_conda(specs, channel, root, CondaTarget(arch, MIN_GLIBC, PRIVATE_HOME))
        pack_prefix(root, output_directory / ARCHIVE_NAME, lambda name: not _EXCLUDED.match(name))
    result = verify_archive(output_directory / ARCHIVE_NAME, Target(arch=arch, glibc=MIN_GLIBC))
    require_verified(result, "The private Python")
    return {"version": PRIVATE_VERSION, "arch": arch, "packages": packages, "unpacked": result.unpacked_size}
