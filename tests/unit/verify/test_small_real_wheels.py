"""Small wheels from PyPI. The large ones are in tests/prove."""

import pytest

from tests.unit.verify.pypi import ARM, COMPATIBLE, X86, Case, assert_expected_results

CASES = [
    Case("six==1.16.0", "3.6", "any", COMPATIBLE, COMPATIBLE, COMPATIBLE),
    Case("protobuf==3.19.6", "3.6", "any", COMPATIBLE, COMPATIBLE, COMPATIBLE),
    Case("protobuf==4.21.12", "3.8", "any", "tags", COMPATIBLE, COMPATIBLE),
    # Windows programs, and the .dist-info directories of vendored packages.
    Case("setuptools==75.3.0", "3.8", "any", "tags", COMPATIBLE, COMPATIBLE),
    # x86 helpers in a portable wheel, and DLLs that were signed after RECORD was written.
    Case("debugpy==1.5.1", "3.6", "any", COMPATIBLE, COMPATIBLE, COMPATIBLE),
    Case("markupsafe==2.0.1", "3.6", ARM, COMPATIBLE, "tags", "tags"),
    Case("psutil==7.0.0", "3.6", ARM, COMPATIBLE, COMPATIBLE, COMPATIBLE),
    # Its OpenMP back end needs a libgomp.so.1.0.0 that no system has.
    Case("numba==0.60.0", "3.10", ARM, "tags", COMPATIBLE, "tags"),
    Case("onnxruntime==1.10.0", "3.6", ARM, "gpu", "tags gpu", "tags"),
    Case("onnxruntime==1.10.0", "3.6", X86, "tags architecture", "tags architecture", "tags architecture"),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_expected_results(case):
    assert_expected_results(case)
