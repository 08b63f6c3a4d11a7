"""The test files run in numeric order and share state. Each playbook run covers several cases."""

from pathlib import Path

import pytest
from faults.tests.fleet import Fleet
from rig.lab import Lab


@pytest.fixture(scope="session")
def fleet():
    return Fleet(Lab(Path(__file__).parents[1]))
