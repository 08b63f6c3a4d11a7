"""Checks every assumption that the collection makes about a board, without changing the board."""

from typing import List

from . import hardware, logins, nvidia, packages, services, system
from .checks import Check, CheckResult, run_check
from .privacy import collect_private_names, redact_text

CHECKS = [
    check
    for module in (system, services, logins, packages, hardware, nvidia)
    for check in vars(module).values()
    if isinstance(check, Check)
]
MAX_OBSERVED_CHARACTERS = 2000


def run_checks(inventory_names: List[str]) -> List[CheckResult]:
    """Run every check. Also redact `inventory_names`, the controller's names for the board and its account."""
    names = collect_private_names() | set(inventory_names)
    return [
        {**result, "observed": redact_text(result["observed"], names)[:MAX_OBSERVED_CHARACTERS]}
        for result in map(run_check, CHECKS)
    ]
