from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.prove.kept_lab import open_kept_lab
from tests.prove.kernel.harness import KernelHarness


@contextmanager
def open_harness(inventory_name):
    """With KEEP=1 the lab stays, and the next run starts from its saved states."""
    with open_kept_lab(Path(__file__).with_name(inventory_name)) as lab:
        harness = KernelHarness(lab, lab["board"])
        harness.ensure_state("fresh")
        yield harness


@pytest.fixture(scope="package")
def harness():
    """A board with one core, which is the fastest to emulate."""
    with open_harness("hosts.yml") as harness:
        yield harness


@pytest.fixture(scope="module")
def four_core_harness():
    with open_harness("four_cores.yml") as harness:
        yield harness
