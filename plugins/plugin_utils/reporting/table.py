"""The table that ends a run."""

import textwrap
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any, NamedTuple

from ...module_utils.system.facts.gather import BoardFacts
from ..core.text import sanitize_line
from ..state.host import Health, StackSummary
from .outcome import Outcome

MAX_LINE_WIDTH = 110
DEVICES = {"cpu": "CPU", "cuda": "CUDA", "tensorrt": "TensorRT", "none": "import only"}
_HEALTH: dict[str, tuple[str, Callable[[Any], str]]] = {
    "Temp": ("temperature_c", lambda degrees: f"{degrees:.0f} C"),
    "Disk free": ("disk_free_mb", lambda mb: f"{mb / 1024:.1f} GB" if mb >= 1024 else f"{mb} MB"),
    "Reboot": ("reboot_pending", lambda pending: "pending" if pending else "no"),
}


def render_fleet_table(outcomes: Sequence[Outcome], check_mode: bool) -> str:
    healths = [outcome.health for outcome in outcomes]
    columns = list_health_columns(healths)
    # Playbooks such as collect read no stacks, and empty cells would suggest that the boards have none.
    stack_columns = ("Stack", "Device", "Tested") if any(outcome.stacks for outcome in outcomes) else ()
    headings = ("Board", "Module", "System", "Result", *columns, *stack_columns)
    groups, first_hosts = [], dict[tuple[str, ...], str]()
    for outcome in outcomes:
        leading_cells = (
            outcome.host,
            get_module_name(outcome.facts),
            get_system_name(outcome.facts),
            get_result_label(outcome.state, check_mode),
            *(format_health_cell(column, outcome.health) for column in columns),
        )
        stacks: list[tuple[str, ...]] = [format_stack_cells(*item) for item in outcome.stacks.items()] or [
            ("-",) * len(stack_columns)
        ]
        # Forty boards often have the same long list.
        first_host = first_hosts.setdefault(tuple(outcome.package_changes), outcome.host)
        annotations = list_annotations(outcome) + list_package_annotations(outcome, check_mode, first_host)
        groups.append(RowGroup(leading_cells, stacks, annotations))
    return "\n".join([*render_groups(headings, groups), "", format_summary(outcomes)])


def format_summary(outcomes: Sequence[Outcome]) -> str:
    failed = sum(outcome.failed for outcome in outcomes)
    fine = sum(outcome.is_fine for outcome in outcomes)
    counts = Counter(outcome.state for outcome in outcomes)
    others = "".join(
        f", {counts[state]} {state}" for state in ("busy", "partial", "pending") if counts[state]
    )
    return f"{fine} of {len(outcomes)} fine, {failed} failed{others}."


class RowGroup(NamedTuple):
    """One board's part of a table."""

    # Cells that only its first row shows.
    leading_cells: Sequence[str]
    rows: Sequence[Sequence[str]]
    # Labels and sentences, for below its rows.
    annotations: Sequence[tuple[str, str]]


def render_groups(headings: Sequence[str], groups: Sequence[RowGroup]) -> list[str]:
    rows = [[heading.upper() for heading in headings]]
    for group in groups:
        rows += [
            [*(cell if index == 0 else "" for cell in group.leading_cells), *row]
            for index, row in enumerate(group.rows)
        ]
    aligned = iter(align_columns(rows))
    lines = [next(aligned)]
    for group in groups:
        lines += islice(aligned, len(group.rows))
        lines += [line for label, text in group.annotations for line in _wrap_annotation(label, text)]
    return lines


def align_columns(rows: Sequence[Sequence[str]]) -> list[str]:
    cleaned = [[sanitize_line(cell) for cell in row] for row in rows]
    widths = [max(map(_get_display_width, column)) for column in zip(*cleaned, strict=True)]
    return [
        "  ".join(
            cell + " " * (width - _get_display_width(cell)) for cell, width in zip(row, widths, strict=True)
        ).rstrip()
        for row in cleaned
    ]


def _get_display_width(text: str) -> int:
    """A terminal gives a Chinese character two columns."""
    return sum(2 if unicodedata.east_asian_width(character) in ("W", "F") else 1 for character in text)


def get_module_name(facts: BoardFacts | None) -> str:
    return (facts and facts.get("module")) or "-"


def get_system_name(facts: BoardFacts | None) -> str:
    if not facts:
        return "-"
    if facts.get("jetpack"):
        return f"JetPack {facts['jetpack']}"
    if facts.get("l4t"):
        return f"L4T {facts['l4t']}"
    return f"{facts.get('os') or '-'} {facts.get('os_version') or ''}".strip().capitalize()


def get_result_label(state: str, check_mode: bool) -> str:
    if state == "changed" and check_mode:
        return "would change"
    return state.upper() if state in ("failed", "drift") else state


def format_stack_cells(name: str, stack: StackSummary) -> tuple[str, str, str]:
    labels = [label for label in (stack["remark"], "extra" if stack["extra"] else "") if label]
    title = f"{name} {stack['version']}" + (f" ({', '.join(labels)})" if labels else "")
    device = stack["device"] or "-"
    return title, DEVICES.get(device, device), stack["proved"] or "not yet"


def list_health_columns(healths: Sequence[Health]) -> list[str]:
    """Return the headings for which some board has a value."""
    measured = {*(key for key, value in health.items() if value is not None) for health in healths}
    return [heading for heading, (key, _) in _HEALTH.items() if key in measured]


def format_health_cell(heading: str, health: Health) -> str:
    key, format_value = _HEALTH[heading]
    return "-" if health.get(key) is None else format_value(health.get(key))


def list_annotations(outcome: Outcome) -> list[tuple[str, str]]:
    annotations = []
    for error in outcome.errors:
        prefix = f"{error['stack']}: " if "stack" in error else ""
        label = "busy:" if error.get("busy") else "cause:"
        annotations += [(label, prefix + error["cause"]), ("remedy:", error["remedy"])]
    annotations += [("drift:", sentence) for sentence in outcome.drift]
    if outcome.skipped_phases:
        annotations.append(("note:", f"Not checked: {', '.join(outcome.skipped_phases)}."))
    return annotations + [("note:", note) for note in outcome.notes]


def list_package_annotations(
    outcome: Outcome, check_mode: bool, first_host: str = ""
) -> list[tuple[str, str]]:
    """`first_host` is the first board that has the same package changes."""
    publishers = [
        f"{name} ({', '.join(sorted(set(stack['publishers'].values())))})"
        for name, stack in outcome.stacks.items()
        if stack.get("publishers")
    ]
    annotations = [("wheels:", f"{', '.join(publishers)}.")] if publishers else []
    # In an audit, the drift lists them.
    if outcome.package_changes and not outcome.drift:
        title = "Planned package changes" if check_mode else "Package changes"
        changes = (
            ", ".join(outcome.package_changes) if first_host in ("", outcome.host) else f"as on {first_host}"
        )
        annotations.append(("venv:", f"{title}: {changes}."))
    return annotations


def _wrap_annotation(label: str, text: str) -> list[str]:
    wrapper = textwrap.TextWrapper(MAX_LINE_WIDTH, break_long_words=False, break_on_hyphens=False)
    wrapper.initial_indent, wrapper.subsequent_indent = f"    {label:8}", " " * 12
    return wrapper.wrap(sanitize_line(text))
