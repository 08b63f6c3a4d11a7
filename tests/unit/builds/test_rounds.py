import time
from types import SimpleNamespace

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.core.errors import ProvisioningError
from ansible_collections.edgelab.boards.plugins.plugin_utils.builds import monitor
from ansible_collections.edgelab.boards.plugins.plugin_utils.builds.budget import Budget
from ansible_collections.edgelab.boards.plugins.plugin_utils.builds.builders import BoardBuilder
from ansible_collections.edgelab.boards.plugins.plugin_utils.builds.requests import BuildRequest
from ansible_collections.edgelab.boards.plugins.plugin_utils.builds.rounds import (
    CURRENT_ROUND,
    IS_LOCKSTEP,
    MIN_ROUND_SECONDS,
    ROUND_GROWTH,
    requires_round,
    start_round,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.builds.run_state import (
    Assignment,
    close_build,
    edit_build,
    has_active_builder,
    load_build,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.settings.settings import Settings
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.build import Build
from ansible_collections.edgelab.boards.plugins.plugin_utils.state.host import HostRunState
from ansible_collections.edgelab.boards.plugins.plugin_utils.verification.target import Target

BUILD = Build("1", (), (), (), "", core_minutes=1, disk_bytes=1, job_memory_bytes=1, peak_job_memory_bytes=1)


def assign_build(stack, host, is_started=True):
    request = BuildRequest({"stack": stack}, BUILD, "cpu", Target(), [])
    with edit_build(request) as state:
        state.assignment = Assignment(host, host, Budget(1, 0, 0, 0, ""), [], [], [], is_started)
    return request


def create_round(fork_count):
    start_round(fork_count)
    return CURRENT_ROUND.load()


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(seconds=1000.0)
    monkeypatch.setattr(time, "monotonic", lambda: clock.seconds)
    return clock


@pytest.mark.parametrize("outcome", [{}, {"error": ProvisioningError("Failed.")}, {"postponement": "Later."}])
def test_round_ends_when_one_of_two_builds_closes(outcome):
    IS_LOCKSTEP.save(True)
    first, second = assign_build("a", "nano"), assign_build("b", "firefly")
    current_round = create_round(5)
    assert not current_round.is_over()
    close_build(first, **outcome)
    assert current_round.is_over() and requires_round()
    assert not create_round(5).is_over()
    close_build(second)
    assert not requires_round()


def test_round_ends_when_builder_is_abandoned():
    request, _ = assign_build("a", "nano"), assign_build("b", "firefly")
    current_round = create_round(5)
    with edit_build(request) as state:
        state.assignment = None
    assert current_round.is_over()


@pytest.mark.parametrize(
    ("coordinators", "has_deadline"),
    [("a", False), ("ab", False), ("aabb", False), ("abc", True)],
)
def test_round_has_deadline_only_when_coordinators_outnumber_forks(clock, coordinators, has_deadline):
    for index, host in enumerate(coordinators):
        assign_build(f"stack{index}", host)
    current_round = create_round(2)
    assert (current_round.deadline is not None) == has_deadline
    clock.seconds += MIN_ROUND_SECONDS - 1
    assert not current_round.is_over()
    clock.seconds += 2
    assert current_round.is_over() == has_deadline


def test_round_deadline_grows_with_elapsed_time(clock):
    assign_build("a", "nano")
    assign_build("b", "firefly")
    create_round(1)
    clock.seconds += 3600
    assert create_round(1).deadline == clock.seconds + ROUND_GROWTH * 3600


def test_no_round_without_lockstep():
    IS_LOCKSTEP.save(False)
    assign_build("a", "nano")
    assert not requires_round()


@pytest.mark.parametrize(
    ("is_started", "play_hosts", "is_stopped", "expected"),
    [
        (True, ["nano"], False, True),
        (False, ["nano"], False, False),
        (True, [], False, False),
        (True, ["nano"], True, False),
    ],
)
def test_builder_is_active_only_if_started_and_in_play(is_started, play_hosts, is_stopped, expected):
    state = load_build(assign_build("a", "nano", is_started).key)
    HostRunState("nano", is_stopped=is_stopped).save()
    assert has_active_builder(state, Settings({"ansible_play_hosts": play_hosts})) == expected


@pytest.fixture
def board(tmp_path, monkeypatch):
    """A builder whose builds keep running."""
    status = {"title": "a 1", "status": "running"}
    board = SimpleNamespace(host="nano", execute=lambda _, keys, *__: dict.fromkeys(keys, status))
    board.settings = Settings({"boards_store": str(tmp_path)})
    monkeypatch.setattr(monitor, "list_builders", lambda board: [BoardBuilder(board)])
    return board


def test_wait_returns_when_another_hosts_build_closes(board):
    running, other = assign_build("a", "nano"), assign_build("b", "firefly")
    current_round = create_round(5)
    close_build(other)
    assert monitor.wait_for_builds(board, current_round) == []
    assert load_build(running.key).assignment.is_started


def test_postponed_build_is_not_reported_as_change(board, tmp_path):
    board.settings = Settings({"boards_store": str(tmp_path), "boards_build_wait": False})
    request = assign_build("a", "nano")
    assert monitor.wait_for_builds(board, create_round(5)) == []
    assert "is being built on nano" in load_build(request.key).postponement
