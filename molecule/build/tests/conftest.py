"""The tests in test_builds.py run in order and share state. Each playbook run covers several cases."""

import pytest

import tests.conftest  # noqa: F401  # makes the collection importable


@pytest.fixture(scope="module")
def harness(lab):
    from build.tests.harness import open_build_harness

    with open_build_harness(lab, ("3.6", "3.9"), "x86_64") as build_harness:
        yield build_harness
