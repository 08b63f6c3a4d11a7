import threading
import time
from types import SimpleNamespace

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.resources.jetson.performance import (
    JetsonPerformance,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.board import reboots
from ansible_collections.edgelab.boards.plugins.plugin_utils.board.connection import UnreachableError
from ansible_collections.edgelab.boards.plugins.plugin_utils.settings.settings import Settings


def create_result(reboot_pending):
    return {"changed": False, "steps": [], "outputs": {"reboot_pending": reboot_pending, "boot_id": "first"}}


class FakeBoard:
    """Stays down until the event `powered_on` is set."""

    def __init__(self, host, powered_on, builds=None):
        self.host, self.builds, self.rebooted = host, builds or {}, False
        self.settings = Settings({"boards_reboot_batch": 2})
        self.connection = SimpleNamespace(
            reconnect=lambda: None, run_shell=lambda _: powered_on.wait(60) and "second running"
        )

    def query(self, *_):
        return {"builds": self.builds, "in_use": False}

    def call_resource(self, _, desired_state):
        self.rebooted = self.rebooted or desired_state["allow_reboot"]
        return create_result(desired_state["allow_reboot"])


def reboot_board(board):
    return reboots.converge_with_reboot(board, JetsonPerformance, {"allow_reboot": True}, create_result(True))


def test_concurrent_reboots_are_limited_to_the_batch_size(monkeypatch):
    powered_on, waiting = threading.Event(), set()

    def record_sleep(_):
        waiting.add(threading.get_ident())
        time.sleep(0.01)

    monkeypatch.setattr(reboots, "time", SimpleNamespace(sleep=record_sleep, monotonic=time.monotonic))
    boards = [FakeBoard(f"orin-{index}", powered_on) for index in range(5)]
    threads = [threading.Thread(target=reboot_board, args=[board]) for board in boards]
    for thread in threads:
        thread.start()
    # Until each board is down or waits for a slot.
    while not all(
        board.rebooted or thread.ident in waiting for board, thread in zip(boards, threads, strict=True)
    ):
        time.sleep(0.01)
    down_count = sum(board.rebooted for board in boards)
    powered_on.set()
    for thread in threads:
        thread.join()
    assert down_count in (1, 2)
    assert all(board.rebooted for board in boards)


def test_a_builder_is_not_rebooted():
    board = FakeBoard("orin", threading.Event(), builds={"key": {"status": "running"}})
    assert "the board is building" in reboot_board(board)["outputs"]["notes"][0]
    assert not board.rebooted


def test_no_board_reboots_after_one_fails_to_boot(monkeypatch):
    monkeypatch.setattr(reboots, "BOOT_TIMEOUT_SECONDS", 0)
    first, second = (FakeBoard(name, threading.Event()) for name in ("orin-1", "orin-2"))
    with pytest.raises(UnreachableError, match="not back"):
        reboot_board(first)
    assert "orin-1 did not come back" in reboot_board(second)["outputs"]["notes"][0]
    assert not second.rebooted
