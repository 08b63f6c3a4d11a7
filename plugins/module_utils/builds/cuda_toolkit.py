"""Identifies a board's CUDA compiler, so that only boards with the same one compile for each other."""

import glob

from ..core.artifacts import hash_file
from ..core.errors import ProvisioningError
from ..core.files import require_protected_path
from ..core.paths import CUDA
from ..core.records import compute_digest

# What a helper runs or reads of the toolkit, apart from a few headers that only declare types.
_FILE_PATTERNS = (
    *("bin/cudafe++", "bin/ptxas", "bin/fatbinary", "nvvm/bin/cicc", "nvvm/libdevice/*.bc"),
    *("include/crt/*.h*", "include/fatbinary*.h"),
)


def compute_toolkit_digest(cuda_home: str = CUDA) -> str:
    """Return "" if the toolkit is incomplete, or if an ordinary user could change what it compiles."""
    checksums = []
    for pattern in _FILE_PATTERNS:
        paths = sorted(glob.glob(f"{cuda_home}/{pattern}"))
        if not paths:
            return ""
        for path in paths:
            try:
                require_protected_path(path)
                checksums.append(hash_file(path))
            except (ProvisioningError, OSError):
                return ""
    return compute_digest(checksums)
