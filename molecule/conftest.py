"""Fixtures for every scenario's tests."""

import pytest
import testinfra
from rig.lab import Lab


@pytest.fixture(scope="module")
def lab(request):
    """The running lab of the test's scenario."""
    return Lab(next(directory for directory in request.path.parents if (directory / "molecule.yml").exists()))


@pytest.fixture(scope="module")
def ssh(lab):
    """ssh(board, user) is a testinfra host. Each command is a new login, so it gets new groups and limits."""

    def get_host(board, user="lab"):
        url = f"ssh://{user}@{lab[board].address}"
        return testinfra.get_host(url, ssh_config=str(lab.access.ssh_config), controlpersist=0, timeout=60)

    return get_host
