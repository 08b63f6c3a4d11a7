"""The tests run in order, and each starts from the boards that the previous one left."""

import re

import pytest

FREE_STRATEGY = {"ANSIBLE_STRATEGY": "free"}
AUDIT_PLAYBOOK = "edgelab.boards.audit"
ALL_BOARDS = "rk1 rk2 rk3"


@pytest.fixture(scope="module")
def first_run(harness):
    """Run two builds. rk3's compile stays blocked until rk1 and rk2 have their stack."""
    harness.request_flavour("rk1 rk2", 1)
    harness.request_flavour("rk3", 2)
    harness.reset_compile_controls("rk1 rk2")
    harness.reset_compile_controls("rk3", "hold")
    background_run = harness.start_playbook(ALL_BOARDS, env=FREE_STRATEGY)
    background_run.wait_until(
        lambda: all(harness.read_stdout(board, "ls -d /opt/edgelab/venv") for board in ("rk1", "rk2"))
    )
    background_run.wait_until(lambda: harness.is_blocked("rk3"))
    flavours_while_blocked = [harness.get_installed_flavour("rk1"), harness.get_installed_flavour("rk2")]
    harness.unblock_compiles("rk3")
    return background_run.wait_for_exit(), flavours_while_blocked


def test_slow_build_does_not_delay_another_class(harness, first_run):
    assert first_run[1] == [1, 1]
    assert harness.get_installed_flavour("rk3") == 2


def test_site_ignores_free_strategy(harness, first_run):
    """A5."""
    run, _ = first_run
    assert run.rc == 0 and run.output.count("3 of 3 fine") == 1
    assert len(re.findall(r"(?m)^  where: ", run.output)) == len(harness.list_stored_builds()) == 2


def test_audit_with_empty_store_reports_no_drift(harness, first_run, tmp_path):
    """A8."""
    run = harness.run_playbook(ALL_BOARDS, playbook=AUDIT_PLAYBOOK, store=tmp_path / "store")
    assert run.rc == 0 and "3 of 3 fine" in run.output


def test_empty_store_copies_build_from_board_of_same_class(harness, first_run, tmp_path):
    """A8."""
    harness.lab.recreate("rk1")
    harness.reset_compile_controls(ALL_BOARDS)
    run = harness.run_playbook(
        ALL_BOARDS, store=tmp_path / "store", extra_vars={"boards_allow_builds": False}
    )
    assert run.rc == 0 and harness.get_installed_flavour("rk1") == 1
    assert not any(map(harness.count_compiles, ALL_BOARDS.split()))
    assert (run.recap["rk2"]["changed"], run.recap["rk3"]["changed"]) == (0, 0)


def test_empty_store_does_not_plan_stack_that_is_not_requested(harness, first_run, tmp_path):
    """A8."""
    variables = {"boards_stacks": [], "ort_build_source": "/no/such/checkout", "ort_build_source_sha256": ""}
    run = harness.run_playbook("rk2", "--check", store=tmp_path / "store", extra_vars=variables)
    assert run.rc == 0 and "extra" in run.output and "copied" not in run.output


def test_corrupt_copy_on_board_is_not_stored(harness, first_run, tmp_path):
    """A8."""
    harness.lab["rk3"].run("for file in /var/cache/edgelab/*; do echo >>$file; done")
    run = harness.run_playbook("rk3", "--check", store=tmp_path / "store")
    assert "could not be copied into the store" in run.get_row("rk3") and "has the checksum" in run.get_row(
        "rk3"
    )
    assert "would be built on rk3" in run.get_row("rk3")


def test_stack_role_builds_once_under_free_strategy(harness, first_run, tmp_path):
    """A5, in a play that the collection cannot make linear. There are fewer forks than boards."""
    playbook = tmp_path / "play.yml"
    playbook.write_text(
        "- {hosts: boards, gather_facts: false, strategy: free, roles: [edgelab.boards.ort_build]}"
    )
    harness.request_flavour(ALL_BOARDS, 3)
    harness.reset_compile_controls(ALL_BOARDS)
    run = harness.run_playbook(ALL_BOARDS, "--forks=2", playbook=playbook)
    assert run.rc == 0 and [harness.get_installed_flavour(board) for board in ALL_BOARDS.split()] == [3, 3, 3]
    assert sum(bool(harness.count_compiles(board)) for board in ALL_BOARDS.split()) == 1
