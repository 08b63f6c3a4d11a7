"""Defines checks, and runs each one so that its exception does not affect the others."""

import os
import traceback
from typing import Callable, Iterable, NamedTuple, Optional, Tuple

from ...core.errors import ProvisioningError
from ...core.types import TypedDict
from ...system.facts.identity import read_board_identity

PASSED, FAILED, NOT_APPLICABLE = "holds", "does not hold", "not applicable"
# Whether the check passed, and the observed values.
Observation = Tuple[bool, str]


class NotApplicableError(Exception):
    """The assumption does not apply to this board. The argument is the reason."""


class Check(NamedTuple):
    assumption: str
    observe: Callable[[], Observation]
    # Users see this name in reports and in docs/reference/self-check.md.
    name: str = ""
    needed_for: str = ""
    family: Optional[str] = None


class CheckResult(TypedDict):
    name: str
    assumption: str
    needed_for: str
    # PASSED, FAILED or NOT_APPLICABLE.
    status: str
    observed: str


def add_assumption(text: str) -> Callable[[Callable[[], Observation]], Check]:
    """Decorate a function that tests the assumption `text`. A ProvisioningError from it fails the check."""
    return lambda observe: Check(text, observe)


def define_check(name: str, needed_for: str, family: Optional[str] = None) -> Callable[[Check], Check]:
    return lambda check: check._replace(name=name, needed_for=needed_for, family=family)


def run_check(check: Check) -> CheckResult:
    try:
        if check.family and check.family != read_board_identity()["family"]:
            raise NotApplicableError(f"only for the {check.family} family")
        passed, observed = check.observe()
        status = PASSED if passed else FAILED
    except NotApplicableError as reason:
        status, observed = NOT_APPLICABLE, str(reason)
    except ProvisioningError as error:
        status, observed = FAILED, error.cause
    except Exception as error:
        # The code that crashed here would crash in a real run too.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        status = FAILED
        observed = f"crashed in {os.path.basename(frame.filename)}, {frame.name}: "
        observed += f"{type(error).__name__}: {error}"
    return {
        "name": check.name,
        "assumption": check.assumption,
        "needed_for": check.needed_for,
        "status": status,
        # Ansible rejects the entire result if one byte is not valid UTF-8.
        "observed": observed.encode("utf-8", "replace").decode(),
    }


def expect_empty(errors: Iterable[str], label: str, success_text: str) -> Observation:
    """Pass with `success_text` if `errors` is empty. Otherwise fail, and list them after `label`."""
    error_list = ", ".join(errors)
    return (False, f"{label}: {error_list}") if error_list else (True, success_text)
