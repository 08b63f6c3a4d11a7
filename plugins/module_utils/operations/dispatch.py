"""The board's end of a remote call: runs one function of module_utils, and prints its result as JSON."""

import errno
import importlib
import json
import os
import sys
import time
from typing import Any, Callable, List, Optional, Tuple

from ..core.errors import ProvisioningError
from ..core.types import JsonObject, TypedDict

RESPONSE_PREFIX = "edgelab-response: "
_OS_ERROR_REMEDIES = {
    errno.ENOSPC: "Free some space on the board, then run again.",
    errno.EACCES: "Run the task with `become: true`.",
    errno.EROFS: "A disk that turns read-only is often failing: check `dmesg` on the board.",
}


class Request(TypedDict):
    # A name that `import_object` accepts.
    function: str
    args: List[Any]
    kwargs: JsonObject


class Response(TypedDict, total=False):
    result: Any
    # The class name, cause, remedy and details of a ProvisioningError.
    error: Tuple[str, str, str, JsonObject]
    python: str
    python_version: List[int]
    # The board's clock when it responded.
    time: float
    # Whether the next request can omit the board code. The controller adds this.
    is_code_cached: bool


def import_object(name: str) -> Any:
    """`name` is relative to module_utils, as in "resources.swap:SwapFile". "Class.method" uses a new instance."""
    module, _, qualified_name = name.partition(":")
    attribute, _, method = qualified_name.partition(".")
    target = getattr(importlib.import_module(f"..{module}", __package__), attribute)
    return getattr(target(), method) if method else target


def capture_response(operation: Callable[[], Any]) -> Response:
    os.umask(0o022)
    try:
        return {"result": operation()}
    except ProvisioningError as error:
        return {"error": (type(error).__name__, error.cause, error.remedy, error.details)}
    except OSError as error:
        cause = f"{error.filename or 'A file on the board'}: {error.strerror or error}."
        if error.errno == errno.ENOSPC:
            cause += _describe_full_disks(error.filename)
        remedy = _OS_ERROR_REMEDIES.get(error.errno or 0, "Check that path on the board, then run again.")
        return {"error": (ProvisioningError.__name__, cause, remedy, {})}


def _describe_full_disks(filename: object) -> str:
    """A failed write names no file, so check every directory that the collection writes to."""
    from ..core import disks, paths

    directories = (paths.GENERATIONS, paths.STATE, paths.ARTIFACTS, "/etc", "/var/tmp", "/tmp")
    candidates = [os.path.abspath(filename)] if isinstance(filename, str) else directories
    full = {
        disk.mount: disk for disk in map(disks.get_disk, candidates) if disk.free_bytes < disks.RESERVED_BYTES
    }
    return "".join(f" {mount} has {disks.format_size(disk.free_bytes)} free." for mount, disk in full.items())


def _call_function(request: Request) -> Response:
    function = import_object(request["function"])
    return capture_response(lambda: function(*request["args"], **request["kwargs"]))


def call_functions(requests: List[Request]) -> List[Response]:
    """Return the responses to `requests`, up to the first error."""
    responses = []
    for request in requests:
        responses.append(_call_function(request))
        if "error" in responses[-1]:
            break
    return responses


def handle_request(request: Request) -> None:
    response = _call_function(request)
    response.update(
        {"python": sys.argv[1], "python_version": list(sys.version_info[:2]), "time": time.time()}
    )
    print(f"\n{RESPONSE_PREFIX}{json.dumps(response)}")


def converge_resource(kind: str, desired_state: Any, check_mode: bool, upload_archive: Optional[str]) -> Any:
    """Converge the resource class named `kind`, after caching the files of `upload_archive`."""
    # Imported here, so that other calls do not compile these modules.
    from ..core.artifacts import import_upload_archive
    from ..resources.base import converge

    if upload_archive:
        import_upload_archive(upload_archive)
    return converge(import_object(kind), desired_state, check_mode)
