"""Provisions a lab for the fault suite. FAULTS_SEED selects other points and other boards."""

import contextlib
import os
import random

from interruptions.cycles import create_site_variables
from interruptions.fleet import open_fleet

SEED = os.environ.get("FAULTS_SEED", "1")


def create_rng(name):
    """Return a generator that depends on SEED and `name` only, and not on which other tests run."""
    return random.Random(f"{SEED} {name}")


@contextlib.contextmanager
def provision_fleet(lab, directory):
    with open_fleet(lab, directory) as fleet:
        for extra_vars in create_site_variables(fleet):
            fleet.capture_run(fleet.publish_next_version(**extra_vars))
        yield fleet
        print(f"\nInjections passed with seed {SEED}: {dict(fleet.passed_injections)}.")
        print(f"Boots after a kill: {fleet.boot_count}.")
