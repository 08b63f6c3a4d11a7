"""The complete fault suite, which docs/testing.md describes. molecule/interruptions implements it."""

import os
from pathlib import Path

import pytest
from interruptions import run_faults
from interruptions.cycles import CYCLE_FACTORIES
from interruptions.fleet import open_fleet
from interruptions.run_faults import UpgradeRunner
from interruptions.step_faults import CycleRunner
from interruptions.suite import create_rng, provision_fleet
from rig.lab import Lab

from tools.cache import CHECKOUT

# The probability that a power cut and a boot follow a kill.
POWER_CUT_PROBABILITY = float(os.environ.get("FAULTS_POWER_CUTS", "0.05"))
BOARD_FAULT_INJECTORS = [
    run_faults.inject_connection_loss,
    run_faults.inject_power_cut,
    run_faults.inject_full_disk,
    run_faults.inject_truncated_upload,
    run_faults.inject_dpkg_lock,
]


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    # The inventory's file, unlike its directory, identifies a lab separate from the scenario's.
    inventory = CHECKOUT / "molecule/interruptions/inventory/hosts.yml"
    with Lab(inventory) as lab, provision_fleet(lab, tmp_path_factory.mktemp("faults")) as fleet:
        yield fleet


@pytest.mark.parametrize("iteration", range(2))
def test_site_recovers_from_board_faults(fleet, iteration):
    board_names = create_rng(f"names {iteration}").sample(fleet.board_names, len(BOARD_FAULT_INJECTORS))
    runner = UpgradeRunner(fleet, create_rng(f"boards {iteration}"))
    runner.check_board_faults(dict(zip(board_names, BOARD_FAULT_INJECTORS, strict=True)))


@pytest.mark.parametrize("fault", ["killed_controller", "full_store", "full_run_directory", "flipped_bits"])
def test_site_recovers_from_controller_fault(fleet, fault):
    getattr(UpgradeRunner(fleet, create_rng(fault)), f"check_{fault}")()


@pytest.mark.parametrize("same_variables", [True, False])
def test_concurrent_runs_are_serialized(fleet, same_variables):
    UpgradeRunner(fleet, create_rng(f"concurrent {same_variables}")).check_concurrent_runs(same_variables)


@pytest.mark.parametrize("name", CYCLE_FACTORIES)
def test_resource_recovers_from_fault_at_every_point(fleet, name):
    with CycleRunner(fleet, CYCLE_FACTORIES[name](fleet)) as runner:
        runner.check_injections(runner.list_injections(create_rng(name), POWER_CUT_PROBABILITY))


def test_at_least_200_injections_have_fired(fleet):
    assert fleet.passed_injections.total() >= 200


def test_one_unreachable_board_does_not_stop_nineteen(tmp_path):
    with Lab(Path(__file__).with_name("twenty.yml")) as lab, open_fleet(lab, tmp_path) as fleet:
        fleet.capture_run(fleet.publish_next_version())
        board_name = create_rng("unreachable").choice(fleet.board_names)
        UpgradeRunner(fleet, create_rng("twenty")).check_board_faults(
            {board_name: run_faults.inject_power_off}
        )
