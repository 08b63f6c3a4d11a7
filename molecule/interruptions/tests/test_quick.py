"""A seeded sample of the fault suite. tests/prove/faults runs all of it."""

from pathlib import Path

import pytest
from interruptions import run_faults
from interruptions.cycles import CYCLE_FACTORIES
from interruptions.driver_client import load_resource_classes
from interruptions.run_faults import UpgradeRunner
from interruptions.step_faults import CycleRunner
from interruptions.suite import create_rng, provision_fleet
from rig.lab import Lab


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with provision_fleet(Lab(Path(__file__).parents[1]), tmp_path_factory.mktemp("faults")) as fleet:
        yield fleet


def test_site_recovers_from_board_faults(fleet):
    injectors = [
        run_faults.inject_connection_loss,
        run_faults.inject_power_cut,
        run_faults.inject_full_disk,
        run_faults.inject_truncated_upload,
    ]
    board_names = create_rng("names").sample(fleet.board_names, len(injectors))
    UpgradeRunner(fleet, create_rng("boards")).check_board_faults(
        dict(zip(board_names, injectors, strict=True))
    )


def test_site_repairs_flipped_bits_in_store(fleet):
    UpgradeRunner(fleet, create_rng("bits")).check_flipped_bits()


def test_every_resource_has_cycle():
    assert set(load_resource_classes()) <= set(CYCLE_FACTORIES)


@pytest.mark.parametrize("name", ["apt_packages", "shared_venv", "swap_file", "private_python"])
def test_resource_recovers_from_sampled_faults(fleet, name):
    with CycleRunner(fleet, CYCLE_FACTORIES[name](fleet)) as runner:
        injections = runner.list_injections(create_rng(name), power_cut_probability=0)
        runner.check_injections(create_rng(name).sample(injections, 6))
