"""A round ends when any build does, so that one class installs its stack while another is still building."""

import time
from dataclasses import dataclass

from ..state.run import RunValue
from .run_state import list_assignments, list_open_keys

MIN_ROUND_SECONDS = 30
# Ansible nests one include for each round, so a round's limit grows with the time already spent.
ROUND_GROWTH = 0.25
# False where hosts do not run each task together, as under the free strategy. Then there are no rounds.
IS_LOCKSTEP = RunValue[bool]("lockstep")


@dataclass(frozen=True)
class Round:
    keys: frozenset[str]
    first_start_time: float
    deadline: float | None

    def is_over(self) -> bool:
        if self.deadline is not None and time.monotonic() > self.deadline:
            return True
        return not self.keys <= {request.key for request, _ in list_assignments()}


CURRENT_ROUND = RunValue[Round]("round")


def start_round(fork_count: int) -> None:
    now, previous, assignments = time.monotonic(), CURRENT_ROUND.load(), list_assignments()
    first_start_time = previous.first_start_time if previous else now
    # A waiting task occupies a fork. With too few forks, the builders have to be polled in batches.
    has_deadline = len({assignment.coordinator_host for _, assignment in assignments}) > fork_count
    deadline = now + max(MIN_ROUND_SECONDS, ROUND_GROWTH * (now - first_start_time))
    keys = frozenset(request.key for request, _ in assignments)
    CURRENT_ROUND.save(Round(keys, first_start_time, deadline if has_deadline else None))


def requires_round() -> bool:
    return bool(IS_LOCKSTEP.load() and list_open_keys())
