"""Each docstring starts with the fault that the test covers."""

import json
import re
import time
from pathlib import Path

from faults.tests.fleet import ParsedRun
from rig.engine import DOCKER
from rig.playbook import BackgroundRun
from trust.tests.runs import create_host_alias

# Blocks the snapshot until the test has disabled the network interface.
BLOCKING_PYTHON = "#!/bin/sh\ncat >/dev/null\ntouch /run/blocked\nsleep 600\n"


def test_apt_error_is_reported_over_non_ssh_connection(lab, run_playbook):
    """A6."""
    environment = {
        "ANSIBLE_CONNECTION_PLUGINS": str(Path(__file__).with_name("connection_plugins")),
        "CONTAINER_EXEC": json.dumps([*map(str, DOCKER), "exec", "--interactive", lab["isolated"].container]),
    }
    variables = {
        "ansible_connection": "container",
        "ansible_become": False,
        "ansible_remote_tmp": "/tmp",
        "base_packages": ["tree"],
    }
    row = run_playbook({"isolated": variables}, env=environment).get_row("isolated")
    assert "apt" in row and "resolv" in row and "ssh_extra_args" not in row


def test_requiretty_is_reported_and_its_remedy_works(lab, run_playbook):
    """A10."""
    lab["isolated"].run("echo 'Defaults requiretty' >/etc/sudoers.d/tty")
    try:
        assert "its configuration sets requiretty" in run_playbook({"isolated": {}}).get_row("isolated")
        assert run_playbook({"isolated": {"ansible_pipelining": False}}, "--tags=swap").rc == 0
    finally:
        lab["isolated"].run("rm /etc/sudoers.d/tty")


def test_sudo_rs_works_and_its_errors_are_reported(lab, run_playbook):
    """A10."""
    lab["trixie"].run(
        "apt-get -qq update && apt-get -qq install sudo-rs && ln -sf /usr/lib/cargo/bin/sudo /usr/bin/sudo"
    )
    assert "sudo-rs" in lab["trixie"].run("sudo --version 2>&1").stdout
    passwords = {"missing": "", "wrong": "not the password"}
    hosts = {
        name: create_host_alias(lab, "trixie", ansible_become_password=password)
        for name, password in passwords.items()
    }
    run = run_playbook({"trixie": {}, **hosts})
    assert "1 of 3 fine" in run.output and "changed" in run.get_row("trixie").split()
    assert "sudo needs a password" in run.get_row("missing") and "The sudo password is wrong" in run.get_row(
        "wrong"
    )


def test_network_outage_is_reported_as_lost_connection(lab):
    """A12."""
    board = lab["firefly"]
    board.run("install /dev/stdin /usr/local/bin/blocking-python", stdin=BLOCKING_PYTHON)
    variables = {"ansible_python_interpreter": "/usr/local/bin/blocking-python"}
    background_run = BackgroundRun(
        lab.create_playbook_command("edgelab.boards.site", "-vvv", limit="firefly", extra_vars=variables)
    )
    while background_run.is_running() and board.run("test -e /run/blocked", check=False).returncode:
        time.sleep(0.2)
    board.run("ip link set eth0 down")
    run = ParsedRun(background_run.wait_for_result(600))
    lab.restart("firefly", power_cut=True)
    assert re.search(r"cannot be reached: \w.*\. remedy: Check its power", run.get_row("firefly"))
    assert "ssh:." not in run.get_row("firefly") and run.output.count("SSH: EXEC") == 1
    interval, count = (
        int(re.search(rf"{option}=(\d+)", run.output)[1]) for option in ("AliveInterval", "AliveCountMax")
    )
    assert interval * (count + 1) <= 30


def test_reflashed_board_with_password_suggests_enroll(lab, run_playbook):
    """A11."""
    lab.recreate("isolated", trusted=False, authorized=False)
    row = run_playbook({"isolated": {"ansible_password": lab.access.password}}).get_row("isolated")
    assert "enroll_reflashed" in row and "-vvv" not in row
