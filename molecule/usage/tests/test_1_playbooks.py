"""Each docstring starts with the fault that the test covers."""

import json
import re

import pytest
import yaml
from trust.tests.runs import create_host_alias

from tools.cache import CHECKOUT

BOARDS = {"nano": {}, "firefly": {}}
SWAP_OFF = "swapoff /var/lib/edgelab-swap/swapfile"
COPY_TASK = {"ansible.builtin.copy": {"content": "text", "dest": "/tmp/copied", "mode": "0644"}}


def create_play(*roles, **keywords):
    return [
        {
            "hosts": "boards",
            "gather_facts": False,
            "roles": [f"edgelab.boards.{role}" for role in roles],
            **keywords,
        }
    ]


def test_builtin_tasks_work_after_role_on_fresh_python_36_board(lab, run_playbook):
    """A1."""
    assert run_playbook({"nano": {}}, playbook=create_play("swap", tasks=[COPY_TASK])).rc == 0
    assert lab["nano"].run("cat /tmp/copied").stdout == "text"


@pytest.fixture(scope="module")
def provisioned(lab, run_playbook):
    lab.recreate("nano")
    assert run_playbook(BOARDS).rc == 0


def test_documented_fallback_variable_enables_facts_on_every_board(run_playbook, provisioned):
    """A1."""
    (line,) = re.findall(
        r"(?m)^ansible_interpreter_python_fallback: .*", (CHECKOUT / "docs/own-playbooks.md").read_text()
    )
    play = create_play("swap", gather_facts=True, tasks=[COPY_TASK], vars=yaml.safe_load(line))
    assert run_playbook(BOARDS, playbook=play).rc == 0


def test_audit_with_tag_reports_drift(lab, run_playbook, provisioned):
    """A2."""
    lab["firefly"].run(SWAP_OFF)
    run = run_playbook(BOARDS, "--tags=swap", playbook="audit")
    assert run.rc != 0 and "DRIFT" in run.get_row("firefly")
    assert " partial " in run.get_row("nano") and "0 of 2 fine, 1 failed, 1 partial." in run.output


def test_standalone_audit_role_fails_only_drifted_board(lab, run_playbook, provisioned):
    """A7."""
    lab["firefly"].run(SWAP_OFF, check=False)
    run = run_playbook(BOARDS, playbook=create_play("audit"))
    assert {host: counts["failed"] for host, counts in run.recap.items()} == {"nano": 0, "firefly": 1}
    assert "firefly: site would" in run.output
    assert "swapfile" not in lab["firefly"].run("cat /proc/swaps").stdout


def test_site_with_tag_reports_unchecked_resources(lab, run_playbook, provisioned):
    """A3."""
    lab["firefly"].run(SWAP_OFF, check=False)
    run = run_playbook(BOARDS, "--tags=swap")
    assert run.rc == 0 and "swapfile" in lab["firefly"].run("cat /proc/swaps").stdout
    for board in BOARDS:
        assert (
            "Not checked: proxy, packages, login settings, desktop, student access, power mode, governors, stacks."
            in run.get_row(board)
        )
    assert "0 of 2 fine, 0 failed, 2 partial." in run.output


@pytest.mark.parametrize(
    ("playbook", "argument", "expected"),
    [
        ("site", "--tags=stack", "no tag stack. Its tags are: base, performance, stacks, swap."),
        ("site", "--skip-tags=swap,stack", "no tag stack."),
        ("site", "--skip-tags=always", "would skip preflight"),
        ("remove", "--tags=swap", "It has no tags."),
        ("store", "--tags=prune", "It has no tags."),
    ],
)
def test_unknown_tag_is_an_error(run_playbook, playbook, argument, expected):
    """A3."""
    run = run_playbook(BOARDS, argument, playbook=playbook)
    assert run.rc != 0 and expected in run.output and "TASK" not in run.output


def test_tag_on_site_import_selects_all_tasks(run_playbook, provisioned):
    """A3."""
    playbook = [{"import_playbook": "edgelab.boards.site", "tags": ["edge"]}]
    assert "2 of 2 fine" in run_playbook(BOARDS, "--tags=edge", playbook=playbook).output
    assert "2 partial" in run_playbook(BOARDS, "--tags=other", playbook=playbook).output


def test_only_unknown_variables_with_collection_prefixes_are_rejected(run_playbook, provisioned):
    """A4."""
    rejected = {"boards_swap_size": "1G", "boards_packages": ["tree"], "jetson_perf_power_mode": "MAXN"}
    run = run_playbook({"nano": rejected, "firefly": {"cuda_version": "12.6", "python_packages": ["six"]}})
    assert "1 of 2 fine, 1 failed." in run.output
    assert all(f"No setting is named '{name}'" in run.get_row("nano") for name in rejected)


@pytest.mark.parametrize("strategy", ["linear", "free"])
def test_standalone_bundle_role_writes_one_bundle(run_playbook, provisioned, tmp_path, strategy):
    """A7 and A5."""
    play = create_play("bundle", strategy=strategy, vars={"bundle_file": str(tmp_path / "lab.tar")})
    run = run_playbook(BOARDS, playbook=play)
    assert run.rc == 0 and (tmp_path / "lab.tar").exists() and run.output.count("SHA-256") == 1


def test_two_names_for_one_board_are_rejected_before_any_change(lab, run_playbook, provisioned):
    """A9."""
    before = lab["firefly"].run("cat /proc/swaps").stdout
    for playbook in ("site", "audit"):
        run = run_playbook(
            {**BOARDS, "twin": create_host_alias(lab, "firefly", swap_size="32M")}, playbook=playbook
        )
        assert run.rc != 0 and "1 of 3 fine, 2 failed." in run.output
        assert all("firefly and twin are one board" in run.get_row(host) for host in ("firefly", "twin"))
    assert lab["firefly"].run("cat /proc/swaps").stdout == before


def test_table_reports_unmanaged_hosts_and_unused_variable_files(lab, run_playbook, provisioned, tmp_path):
    """A13."""
    inventory = tmp_path / "hosts.yml"
    inventory.write_text(yaml.safe_dump({"boards": {"hosts": {"firefly": {}}}}))
    for name in (
        "group_vars/board.yml",
        "group_vars/boards.yml",
        "host_vars/firefly.yml",
        "host_vars/fyrefly",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("swap_size: 16M")
    run = run_playbook(None, inventory=inventory)
    notes = [
        "Not checked, because they are not in the group boards: isolated, nano, trixie.",
        f"Ignored, because the inventory has no such group: {tmp_path}/group_vars/board.yml.",
        f"Ignored, because the inventory has no such host: {tmp_path}/host_vars/fyrefly.",
    ]
    assert run.rc == 0 and "\n".join(notes) in run.output
    assert json.loads((lab.directory / "reports/site/report.json").read_text())["notes"] == notes


def test_converged_host_with_the_name_of_a_group_does_not_hide_its_members(
    lab, run_playbook, provisioned, tmp_path
):
    inventory = tmp_path / "hosts.yml"
    groups = {"children": {"nano": {"hosts": BOARDS}}, "vars": {"swap_size": "16M"}}
    inventory.write_text(yaml.safe_dump({"boards": groups, "build_hosts": {"hosts": {"trixie": {}}}}))
    lab["firefly"].run(SWAP_OFF, check=False)
    run = run_playbook(None, inventory=inventory)
    assert run.rc == 0 and "3 of 3 fine" in run.output and run.recap["firefly"]["changed"] == 1
