"""Polls a host's builds until they end, or the round does."""

import itertools
import time

from ansible.utils.display import Display

from ...module_utils.builds.types import JobStatus
from ...module_utils.core.errors import ProvisioningError
from ...module_utils.system.build_paths import ACTIVE_STATUSES
from ..board.board import Board
from ..core.text import sanitize_line
from ..settings import parsing
from .budget import format_duration
from .builders import Builder
from .launcher import list_builders
from .outputs import TransferError, collect_build
from .requests import BuildRequest
from .rounds import Round
from .run_state import BuildStatus, close_build, edit_build

# How long each poll waits for a result. A poll takes processor time from the compilers, so they become rarer.
POLL_SECONDS = (5, 15, 30)
MAX_TRANSFER_ATTEMPTS = 3
_STATUS_LABELS = {
    "succeeded": "finished; the next run stores it",
    "stopped": "stopped; the next run resumes it",
    "reported": "not stored; the next run tries again",
}


def wait_for_builds(board: Board, current_round: Round | None) -> list[str]:
    """Return the titles of the builds that ended."""
    builders = list_builders(board)
    titles: dict[str, str] = {}
    should_wait = board.settings.get("boards_build_wait", parsing.parse_boolean)
    displayed: set[str] = set()
    for seconds in itertools.chain([0], POLL_SECONDS, itertools.repeat(POLL_SECONDS[-1])):
        for builder in builders:
            for request, status in _poll_builder(builder, seconds if should_wait else 0):
                if not status or status["status"] not in ACTIVE_STATUSES:
                    _collect_with_retries(builder, request, status)
                    titles[request.key] = request.title
                elif not should_wait:
                    reason = f"{request.title} is being built on {builder.host}. Run again to install it."
                    close_build(request, postponement=reason)
                elif (line := f"{builder.host}: {describe_build(status)}") not in displayed:
                    Display().display(sanitize_line(line))
                    displayed.add(line)
        is_idle = not any(builder.list_assignments() for builder in builders)
        if is_idle or (current_round and current_round.is_over()):
            break
    return list(titles.values())


def _poll_builder(builder: Builder, seconds: int) -> list[tuple[BuildRequest, JobStatus | None]]:
    """Tolerate a lost connection or a reboot for boards_build_patience seconds. The build survives both."""
    assignments = builder.list_assignments()
    if not assignments:
        return []
    requests, since = [request for request, _ in assignments], assignments[0][1].unreachable_since
    keys = [request.key for request in requests]
    try:
        statuses = builder.call_method(builder.jobs.watch_builds, keys, seconds, builder.waiter)
    except ProvisioningError as error:
        timeout = builder.settings.get("boards_build_patience", parsing.create_integer_parser(0, 86400))
        if since is None:
            _set_unreachable_since(requests, since := time.monotonic())
            Display().display(f"{builder.host}: no response; waiting up to {format_duration(timeout)} for it")
        if time.monotonic() >= since + timeout:
            for request in requests:
                builder.abandon_build(request, error)
            raise
        time.sleep(2)
        builder.reconnect()
        return []
    if since is not None:
        _set_unreachable_since(requests, None)
    return [(request, statuses[request.key]) for request in requests]


def _set_unreachable_since(requests: list[BuildRequest], since: float | None) -> None:
    for request in requests:
        with edit_build(request) as state:
            if state.assignment:
                state.assignment.unreachable_since = since


def _collect_with_retries(builder: Builder, request: BuildRequest, status: JobStatus | None) -> None:
    """After a failed transfer the build stays open, so the next poll collects it again."""
    try:
        collect_build(builder, request, status)
    except TransferError as error:
        with edit_build(request) as state:
            state.failed_transfer_count += 1
        if state.status is BuildStatus.OPEN and state.failed_transfer_count >= MAX_TRANSFER_ATTEMPTS:
            cause = f"The result of {request.title} could not be fetched from {builder.host}. {error.cause}"
            close_build(request, ProvisioningError(cause, f"{error.remedy} The result stays there."))


def describe_build(status: JobStatus) -> str:
    parts = [status["title"]]
    if status["status"] == "running":
        step = status.get("step") or "start"
        if step not in ("start", "unpack", "pack"):
            step = f"step {int(status['done']) + 1} of {status['step_count']} ({step})"
        parts.append(step)
        if status.get("percent") is not None:
            parts.append(f"{status['percent']}%")
        if (seconds_left := status.get("seconds_left")) is not None:
            parts.append(f"about {format_duration(seconds_left)} left")
    elif failure := status.get("failure"):
        parts.append(f"failed: {failure['cause']} {failure['remedy']}".strip())
    else:
        parts.append(_STATUS_LABELS.get(status["status"], status["status"]))
    return ", ".join(parts)
