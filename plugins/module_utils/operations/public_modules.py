"""The board's end of the public modules that are not resources."""

import os
from typing import List

from ..core.errors import ProvisioningError
from ..core.types import JsonObject
from ..resources.tensorrt.compiler import Compiler
from ..resources.tensorrt.private_copy import ensure_patched_copy
from ..system.diagnosis.diagnose import diagnose_file


def diagnose_log(log: str) -> JsonObject:
    path = _expand_path(log)
    # Reading a pipe or a device would never end.
    if os.path.exists(path) and not os.path.isfile(path):
        raise ProvisioningError(f"{path} is not a regular file.", "Give the path of the log itself.")
    try:
        return diagnose_file(path).to_json()
    except OSError as error:
        remedy = "Give a readable path on the host that the task runs on."
        raise ProvisioningError(f"The log {path} cannot be read: {error.strerror}.", remedy) from None


def patch_headers(
    src: str, dest: str, compiler: str, include_dirs: List[str], check_mode: bool
) -> JsonObject:
    header_compiler = Compiler(_expand_path(compiler), list(map(_expand_path, include_dirs)))
    return ensure_patched_copy(_expand_path(src), _expand_path(dest), header_compiler, check_mode)


def _expand_path(path: str) -> str:
    return os.path.expanduser(os.path.expandvars(path))
