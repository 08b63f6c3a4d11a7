"""Real wheels, downloaded once, and their expected results on three boards."""

from typing import NamedTuple

from ansible_collections.edgelab.boards.plugins.plugin_utils.verification.wheel import verify_wheel

from tests.unit.verify.builders import NANO, ORIN, RK3399, get_failed_checks
from tools.pypi import download_wheel

ARM, X86 = "manylinux2014_aarch64", "manylinux2014_x86_64"
COMPATIBLE = ""


class Case(NamedTuple):
    """For each board, the checks that must be among those that fail. COMPATIBLE allows no error."""

    requirement: str
    python: str
    platform: str
    nano: str
    orin: str
    rk3399: str

    def __str__(self):
        return "-".join(self[:3])


def assert_expected_results(case):
    path = download_wheel(*case[:3])
    for board, expected in zip((NANO, ORIN, RK3399), case[3:], strict=True):
        result = verify_wheel(path, board)
        assert "integrity" not in get_failed_checks(result), result.errors
        if expected == COMPATIBLE:
            assert result.errors == [], board
        else:
            assert set(expected.split()) <= get_failed_checks(result), (board, result.errors)
