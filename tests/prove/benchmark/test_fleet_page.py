"""The page of 100 boards, in a real browser."""

import pytest

from tests.prove.benchmark.browser import inspect_page
from tests.unit.pages.test_fleet import BUSY_ERROR, create_outcome, render_page

HOST = '<img src=x onerror="alert(1)">'
LOG = "[ 41%] Building CUDA object\n</pre><script>alert(2)</script>\nnvcc error : 'cicc' died " + "x" * 400


def generate_outcomes():
    stack = {"version": "1.11.0", "remark": "", "device": "tensorrt", "proved": "2027-01-02", "extra": False}
    memory_error = {
        "stack": "paddle",
        "cause": "The build ran out of memory.",
        "remedy": "Add swap.",
        "log": LOG,
    }
    unreachable_error = {"cause": "The board cannot be reached.", "remedy": "Check its power and its cable."}
    overrides = {
        7: {"drift": ["The power mode is 5W, not MAXN."]},
        20: {"problems": [BUSY_ERROR]},
        31: {"changed": True, "notes": ["A reboot is pending."]},
        **{index: {"problems": [unreachable_error]} for index in (40, 41, 42)},
        99: {"host": HOST, "problems": [memory_error]},
    }
    for index in range(100):
        defaults = {
            "host": f"nano-{index:02}",
            "facts": {"module": "Jetson Nano", "jetpack": "4.6.1"},
            "stacks": {"onnxruntime": stack, "tensorrt": {**stack, "version": "8.2.1"}},
            "health": {
                "temperature_c": 35 + index % 20,
                "disk_free_mb": 9000,
                "reboot_pending": index == 31,
            },
        }
        yield create_outcome(**{**defaults, **overrides.get(index, {})})


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (820, "dark"), (360, "dark")])
def test_page_sorts_failures_first_and_escapes_markup(tmp_path, width, scheme):
    page = tmp_path / "report.html"
    page.write_text(render_page(*generate_outcomes()))
    page_state = inspect_page(page, width, scheme)
    assert len(page_state["rows"]) == 100
    assert page_state["rows"][:6] == ["nano-40", "nano-41", "nano-42", HOST, "nano-07", "nano-20"]
    assert "5 of 100 need attention" in page_state["text"] and LOG in page_state["text"]
    assert not {"img", "script"} & set(page_state["tags"])
