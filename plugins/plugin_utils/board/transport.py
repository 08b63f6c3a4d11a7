"""Calls a function of module_utils on a board, in one command, on any Python from 3.6.

An Ansible module would need a Python that ansible-core supports, and the board would compile Ansible's own
library, which takes longer than most calls.
"""

import json
import shlex
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ...module_utils.core import paths
from ...module_utils.core.commands import ENVIRONMENT, get_output_tail
from ...module_utils.core.errors import ProvisioningError
from ...module_utils.core.records import compute_digest
from ...module_utils.operations.dispatch import RESPONSE_PREFIX, Request, Response
from ..state.run import compute_once_per_run
from . import remedies
from .connection import BoardConnection
from .on_board.bootstrap import CODE_CACHED, CODE_MISSING, STARTED

_LOADER = "import sys, zlib; stream = zlib.decompressobj(); exec(stream.decompress(sys.stdin.buffer.read()))"
# Python is passed its own name, since behind a wrapper script it would know only the wrapped one.
_RUN_FIRST_PYTHON = (
    f'for python; do command -v "$python" >/dev/null && exec "$python" -BIS -c "{_LOADER}" "$python"; done'
)


class PythonStartError(ProvisioningError):
    """No Python started the program, so the request has had no effect."""


def read_board_sources() -> dict[str, str]:
    """Return module_utils as the package `edgelab`: each file's path and text."""
    root = Path(__file__).parents[2] / "module_utils"
    return {f"edgelab/{path.relative_to(root)}": path.read_text() for path in sorted(root.rglob("*.py"))}


def get_import_name(target: Callable[..., object]) -> str:
    """Return the name under which dispatch.import_object finds a function, a class or a bound method."""
    if instance := getattr(target, "__self__", None):
        return f"{get_import_name(type(instance))}.{target.__name__}"
    return f"{target.__module__.partition('.module_utils.')[2]}:{target.__name__}"


def create_request[**P](function: Callable[P, object], *args: P.args, **kwargs: P.kwargs) -> Request:
    return Request(function=get_import_name(function), args=list(args), kwargs=kwargs)


def send_request(
    connection: BoardConnection, pythons: Sequence[str], request: Request, is_code_cached: bool = False
) -> Response:
    """Run `request` on the first of `pythons` that exists. A wrong `is_code_cached` costs a second command."""
    command = ["env", f"PATH={ENVIRONMENT['PATH']}", "LC_ALL=C.UTF-8", "sh", "-c", _RUN_FIRST_PYTHON, "sh"]
    program = compute_once_per_run(
        ["board program", is_code_cached], lambda: _compress_program(includes_sources=not is_code_cached)
    )
    # The request can contain a password, so it is not on the command line.
    output = connection.run_shell(shlex.join([*command, *pythons]), program + json.dumps(request).encode())
    if is_code_cached and CODE_MISSING in output and STARTED not in output:
        return send_request(connection, pythons, request)
    if STARTED not in output:
        cause = f"{pythons[0]} cannot run the collection's code: {get_output_tail(output) or 'it printed nothing'}"
        raise PythonStartError(cause, "Check that Python on the board, and ansible_python_interpreter.")
    try:
        line, _, trailer = output.rpartition(f"\n{RESPONSE_PREFIX}")[2].partition("\n")
        response: Response = json.loads(line)
    except ValueError:
        detail = get_output_tail(output.replace(STARTED, "")) or "it printed nothing"
        remedy = remedies.find_remedy(remedies.CRASH, detail) or remedies.UNKNOWN
        raise ProvisioningError(f"{request['function']} ended without a result: {detail}", remedy) from None
    return {**response, "is_code_cached": CODE_CACHED in trailer}


def get_result(response: Response) -> Any:
    """Return the response's result, or raise its error with the class that it had on the board."""
    if "error" not in response:
        return response["result"]
    class_name, cause, remedy, details = response["error"]
    # A board must not raise the controller's own classes, which steer the run.
    classes = {
        cls.__name__: cls for cls in _list_subclasses(ProvisioningError) if ".module_utils." in cls.__module__
    }
    raise classes.get(class_name, ProvisioningError)(cause, remedy, **details)


def _list_subclasses[T](base: type[T]) -> list[type[T]]:
    return [base, *[*_list_subclasses(child) for child in base.__subclasses__()]]


def _compress_program(includes_sources: bool) -> bytes:
    bootstrap = (Path(__file__).parent / "on_board/bootstrap.py").read_text()
    modules = {
        path.removesuffix(".py").replace("/", "."): text
        for path, text in read_board_sources().items()
        if not path.endswith("/__init__.py")
    }
    arguments = (compute_digest(modules), modules if includes_sources else {}, paths.CODE_CACHE, paths.STATE)
    return zlib.compress(f"{bootstrap}\nrun_request(*{arguments!a}, stream.unused_data)\n".encode())
