"""The smoke test's comparison, with a fake runtime that returns fixed outputs."""

import math
import struct
import sys
from types import SimpleNamespace

import pytest
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.catalog import RECIPES


@pytest.fixture
def compare_outputs(tmp_path, monkeypatch):
    def compare_outputs(actual, expected, dtype="float32"):
        def pack_values(values):
            return struct.pack(f"<{len(values)}{'f' if dtype == 'float32' else 'q'}", *values)

        (tmp_path / "reference").mkdir()
        (tmp_path / "reference/output0.bin").write_bytes(pack_values(expected))
        model = SimpleNamespace(
            name="net",
            inputs=[],
            outputs=[{"name": "scores", "shape": [len(expected)], "dtype": dtype}],
            run_bytes=lambda _: [
                SimpleNamespace(data=pack_values(actual), shape=(len(actual),), dtype=dtype)
            ],
        )
        monkeypatch.setitem(sys.modules, "edgelab_tvm", SimpleNamespace(Model=lambda _: model))
        namespace = {"__name__": "smoke_test"}
        exec(RECIPES["tvm"].smoke_test_path.read_text(), namespace)
        return namespace["check_model"](tmp_path, 1e-3)

    return compare_outputs


def test_rounding_difference_passes_and_is_returned(compare_outputs):
    assert compare_outputs([8.001953125, -math.inf, math.nan], [8, -math.inf, math.nan]) == 0.001953125


@pytest.mark.parametrize(
    "arguments",
    [
        ([1, 1.01], [1, 1]),
        ([0, 0], [0.0004, 0.0006]),
        ([1, math.nan], [1, 1]),
        ([5, math.inf], [1, math.inf]),
        ([1], [1, 1]),
        ([100001], [100000], "int64"),
    ],
)
def test_wrong_output_fails(compare_outputs, arguments):
    with pytest.raises(SystemExit, match="net"):
        compare_outputs(*arguments)
