"""Success is recorded, never assumed."""

import random

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.core.errors import ProvisioningError
from ansible_collections.edgelab.boards.plugins.plugin_utils.reporting.outcome import Outcome
from ansible_collections.edgelab.boards.plugins.plugin_utils.reporting.table import render_fleet_table
from ansible_collections.edgelab.boards.plugins.plugin_utils.state.host import (
    HostRunState,
    Phase,
    PhaseResult,
)

BUSY = {"cause": "The board is in use.", "remedy": "Run again.", "busy": True, "stack": "onnxruntime"}


def create_complete_state(rng, phase):
    """Return a fine host that expects `phase` and some others."""
    phases = tuple({phase, *rng.sample(list(Phase), rng.randrange(len(Phase)))})
    results = {name: rng.choice([PhaseResult.PASSED, PhaseResult.NOT_APPLICABLE]) for name in sorted(phases)}
    return HostRunState("nano", phases, results, changes=["a step"] * rng.randrange(2))


def reload_outcome(state):
    state.save()
    return Outcome.from_state(HostRunState.load(state.host))


@pytest.mark.parametrize("phase", Phase)
def test_a_host_with_any_result_dropped_is_failed(phase):
    rng = random.Random(phase.name)
    for _ in range(10):
        state = create_complete_state(rng, phase)
        assert "1 of 1 fine" in render_fleet_table([reload_outcome(state)], False)
        state.errors = [BUSY] * rng.randrange(2)
        del state.results[phase]
        outcome = reload_outcome(state)
        assert outcome.state == "failed" and f"did not complete: {phase}." in outcome.errors[-1]["cause"]
        assert "0 of 1 fine, 1 failed." in render_fleet_table([outcome], False)


@pytest.mark.parametrize("phase", Phase)
@pytest.mark.parametrize(
    ("result", "summary"), [(PhaseResult.SKIPPED, "0 failed, 1 partial."), (PhaseResult.FAILED, "1 failed.")]
)
def test_a_skipped_or_failed_phase_is_named_and_not_fine(phase, result, summary):
    state = create_complete_state(random.Random(phase.name), phase)
    state.results[phase] = result
    table = render_fleet_table([reload_outcome(state)], False)
    assert f"0 of 1 fine, {summary}" in table and f": {phase}." in table


def test_a_host_without_state_is_failed():
    assert Outcome.from_state(HostRunState.load("nano")).state == "failed"


def test_record_phase_replaces_an_earlier_pass_when_the_block_raises():
    state = HostRunState("nano", (Phase.SWAP,), {Phase.SWAP: PhaseResult.PASSED})
    with pytest.raises(ProvisioningError), state.record_phase(Phase.SWAP):
        raise ProvisioningError("No space.")
    assert state.results == {Phase.SWAP: PhaseResult.FAILED}
