"""A board without a clock battery starts in the past, which makes apt and TLS fail."""

import re
import time
from functools import partial
from typing import List, Optional

from ..core.commands import run_command, try_run
from ..core.types import TypedDict
from .base import NoSavedState, Resource, Step

TOLERANCE_SECONDS = 120


class ClockDesiredState(TypedDict):
    not_before: int  # Unix time


class BoardClock(Resource[ClockDesiredState, NoSavedState, float]):
    """Only ever moves the clock forward. The observed state is its lag in seconds, or 0 if it is synchronized."""

    name = "board_clock"

    def observe(self) -> float:
        lag_seconds = self.desired_state["not_before"] - time.time()
        return lag_seconds if lag_seconds > TOLERANCE_SECONDS and not is_clock_synchronized() else 0

    def plan(self, observed: float) -> List[Step]:
        command = ["date", "--utc", "--set", f"@{self.desired_state['not_before']}"]
        summary = f"set the clock forward by {observed / 3600:.1f} hours"
        return [Step(summary, partial(run_command, command))] if observed else []

    def get_recordable_state(self) -> ClockDesiredState:
        # A past timestamp is not a state to converge to.
        return {"not_before": 0}


def is_clock_synchronized() -> Optional[bool]:
    """Return None if timedatectl does not report it."""
    # systemd 237 prints "System clock synchronized", and 229 "NTP synchronized".
    match = re.search(r"synchronized: (yes|no)", try_run(["timedatectl"]).output)
    return match.group(1) == "yes" if match else None
