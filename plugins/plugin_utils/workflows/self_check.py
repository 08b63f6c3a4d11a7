"""Writes the self-check report. It is meant to be published, so it omits inventory and controller data."""

import contextlib
import json
import platform
import textwrap
from collections.abc import Sequence
from pathlib import Path

import yaml
from ansible.release import __version__ as core_version

from ...module_utils.core.errors import ProvisioningError
from ...module_utils.core.records import compute_digest
from ...module_utils.core.types import JsonObject
from ...module_utils.operations.self_check.catalog import run_checks
from ...module_utils.operations.self_check.checks import FAILED, NOT_APPLICABLE, PASSED, CheckResult
from ...module_utils.system.facts.gather import gather_facts
from ..board.board import Board
from ..board.transport import create_request
from ..core.text import sanitize_line
from ..reporting.table import MAX_LINE_WIDTH
from ..reporting.writer import get_report_directory, write_files
from ..settings.settings import COLLECTION

REPORT_DIRECTORY_NAME = "self_check"


def run_self_check(board: Board) -> JsonObject:
    directory = get_report_directory(board.settings, REPORT_DIRECTORY_NAME)
    # The board adds its host name and accounts to the names to redact.
    inventory_names = [board.host, *map(board.settings.get_host_variable, ("ansible_host", "ansible_user"))]
    try:
        responses = board.query_each(
            create_request(run_checks, inventory_names), create_request(gather_facts)
        )
        results: list[CheckResult] = next(responses)
        # For the fleet table. If gathering fails, the report has the cause.
        with contextlib.suppress(ProvisioningError):
            board.state.facts = next(responses)
    finally:
        board.discard_python()
    report = write_report(directory, results)
    board.state.add_notes(f"{format_summary(results)} Report: {report}")
    require_passed(results, report)
    return {"changed": False, "report": str(report)}


def format_summary(results: Sequence[CheckResult]) -> str:
    statuses = [result["status"] for result in results]
    passed, failed, skipped = map(statuses.count, (PASSED, FAILED, NOT_APPLICABLE))
    return f"Of {len(results)} assumptions, {passed} hold, {failed} do not, and {skipped} do not apply."


def require_passed(results: Sequence[CheckResult], report: Path) -> None:
    if failed := [result["name"] for result in results if result["status"] == FAILED]:
        raise ProvisioningError(
            f"These assumptions do not hold: {', '.join(failed)}.",
            "The report lists the observed values, and what depends on each assumption. If the board has its "
            "vendor's unmodified image, attach the report to a bug.",
            report=str(report),
        )


def write_report(directory: Path, results: Sequence[CheckResult]) -> Path:
    """Name the file by its content's digest, since any other name would identify the board."""
    text = render_report(results)
    name = f"self-check-{compute_digest(text)[:10]}.txt"
    write_files(directory, {name: text.encode()})
    return directory / name


def render_report(results: Sequence[CheckResult]) -> str:
    controller = f"ansible-core {core_version}, Python {platform.python_version()}, {platform.system()}"
    lines = [f"Self-check of edgelab.boards {_read_version()} ({controller})", format_summary(results)]
    wrapper = textwrap.TextWrapper(MAX_LINE_WIDTH, subsequent_indent=" " * 12, break_on_hyphens=False)
    for status in (FAILED, PASSED, NOT_APPLICABLE):
        for result in (result for result in results if result["status"] == status):
            texts = (result["assumption"], result["observed"], result["needed_for"])
            lines += ["", f"{sanitize_line(result['name'])}: {status}"]
            for label, text in zip(("assumed", "observed", "for"), texts, strict=True):
                wrapper.initial_indent = f"  {label + ':':10}"
                lines += wrapper.wrap(sanitize_line(text))
    return "\n".join([*lines, ""])


def _read_version() -> str:
    """Read MANIFEST.json in an installed collection, or galaxy.yml in a checkout."""
    manifest = COLLECTION / "MANIFEST.json"
    if manifest.exists():
        return json.loads(manifest.read_bytes())["collection_info"]["version"]
    return yaml.safe_load((COLLECTION / "galaxy.yml").read_bytes())["version"]
