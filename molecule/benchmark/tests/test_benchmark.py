"""The benchmark playbook on two boards, under real onnxruntime."""

import json
import re

import pytest

from tests.unit.benchmark.onnx_files import write_onnx

PLAYBOOK = "edgelab.boards.benchmark"
LIST_FILES = (
    "find /opt /var/lib/edgelab /var/cache/edgelab /tmp /var/tmp -not -name 'systemd-private-*' | sort"
)
# Simulates a GPU build whose CUDA provider crashes and whose TensorRT provider falls back to the CPU.
FAULTY_GPU_PATCH = """
import os, sys
if '"device": "cuda"' in sys.argv[-1]:
    print("uid", os.getuid(), flush=True)
    os.kill(os.getpid(), 11)
get_available_providers = lambda: ["TensorrtExecutionProvider", "CPUExecutionProvider"]
InferenceSession = lambda path, options, real=InferenceSession, **asked: real(path, options)
"""


@pytest.fixture(scope="module")
def store(lab, tmp_path_factory):
    store = tmp_path_factory.mktemp("controller") / "store"
    assert lab.playbook(store=store).rc == 0
    return store


def read_board_reports(store, name):
    report_directory = store.with_name("reports") / name
    assert "<h1>" in (report_directory / "report.html").read_text()
    return {
        board["host"]: board for board in json.loads((report_directory / "report.json").read_text())["boards"]
    }


def list_statuses(board):
    return [row["status"] for row in board["rows"]]


def test_site_writes_report(store):
    assert [board["state"] for board in read_board_reports(store, "site").values()] == ["changed", "changed"]


def test_builtin_model_runs_and_leaves_no_files(lab, store):
    before = {name: board.run(LIST_FILES).stdout.splitlines() for name, board in lab.boards.items()}
    run = lab.playbook(PLAYBOOK, store=store, extra_vars={"benchmark_runs": 5})
    assert run.rc == 0
    assert re.search(r"nano +5W +built-in +onnxruntime [\d.]+ +CPU +CPU .* ms +reference", run.output)
    boards = read_board_reports(store, "benchmark")
    for board in boards.values():
        assert list_statuses(board) == ["measured", "unavailable", "unavailable", "unavailable"]
        assert [row.get("runs") for row in board["rows"]] == [5, None, None, None]
    assert boards["nano"]["rows"][1]["reason"] == "This onnxruntime was built without CUDA."
    assert boards["rk3399"]["rows"][1]["reason"] == "This board has no CUDA GPU."
    assert {name: board.run(LIST_FILES).stdout.splitlines() for name, board in lab.boards.items()} == before


def test_crash_fails_one_row_and_invalid_shape_fails_one_board(lab, store, tmp_path):
    model = write_onnx(tmp_path / "my net.onnx", ("batch", 4))
    package_path = "/opt/edgelab/venv/lib/python3.6/site-packages/onnxruntime/__init__.py"
    lab["nano"].run(f"cp -p {package_path} /root/saved; cat >> {package_path} <<'END'{FAULTY_GPU_PATCH}END")
    shapes = "{{ '2x4' if inventory_hostname == 'nano' else '2x5' }}"
    try:
        run = lab.playbook(
            PLAYBOOK, store=store, extra_vars={"benchmark_model": model, "benchmark_shapes": shapes}
        )
    finally:
        lab["nano"].run(f"mv /root/saved {package_path}")
    assert run.rc != 0 and [counts["failed"] for counts in run.recap.values()] == [1, 1]
    nano, rk3399 = read_board_reports(store, "benchmark").values()
    assert list_statuses(nano) == ["measured", "failed", "unavailable", "unavailable"]
    assert "uid 65534" in nano["rows"][1]["log"]
    assert re.match(
        "onnxruntime failed to run my net.onnx on CUDA.*Segmentation fault", nano["problems"][0]["cause"]
    )
    assert rk3399["problems"][0]["cause"] == "The input x of my net.onnx takes ?x4, not 2x5."
