"""A board's system as real images have it, and full disks."""

import os
from pathlib import Path

import pytest
from rig.engine import DOCKER
from rig.shell import AS_ROOT, run_command

MODULE_UTILS = Path(__file__).parents[3] / "plugins/module_utils"
BREAK_BOOTLOADER = "sed -i '/^Package: nvidia-l4t-bootloader$/,/^$/s/ok {}/ok {}/' /var/lib/dpkg/status"
# A session as a display manager opens it, with a process that stands for the desktop.
START_DESKTOP = """
cp /etc/pam.d/runuser-l /etc/pam.d/gdm-autologin
systemd-run --unit=desktop --uid=student -p PAMName=gdm-autologin -E XDG_SESSION_TYPE=x11 \
    sh -c 'until [ -e /run/work ]; do sleep 1; done; exec sha1sum /dev/zero'
timeout 60 sh -c 'until pgrep -u student sleep; do sleep 0.2; done'
"""


def describe_use(lab):
    script = "from edgelab.system.user_activity import *; print(describe_board_use())"
    # As under sudo, since the admin's SSH connection from an earlier test may still be open.
    return lab["nano"].run(f"cd /tmp && SUDO_UID=$(id -u lab) python3 -Bc '{script}'").stdout.strip()


def test_service_and_idle_automatic_login_are_no_use(lab):
    board = lab["nano"]
    run_command(*DOCKER, "cp", MODULE_UTILS, f"{board.container}:/tmp/edgelab")
    uid = int(board.run("ps -o uid= -p $(systemctl show --value -p MainPID rig-dynamic-user)").stdout)
    assert 61184 <= uid <= 65519
    assert describe_use(lab) == ""
    board.run(START_DESKTOP)
    try:
        assert describe_use(lab) == ""
        board.run("touch /run/work; timeout 60 sh -c 'until pgrep sha1sum; do sleep 0.2; done'")
        assert describe_use(lab).startswith("student runs sha1sum as process ")
    finally:
        board.run("loginctl terminate-user student; rm -rf /run/work /tmp/edgelab /etc/pam.d/gdm-autologin")


def test_unconfigured_l4t_package_blocks_only_apt(lab, run_playbook):
    lab["nano"].run(BREAK_BOOTLOADER.format("installed", "half-configured"))
    try:
        run = run_playbook({"nano": {}}, "--tags=base")
        assert run.rc == 0 and "half-configured: nvidia-l4t-bootloader" in run.get_row("nano")
        row = run_playbook({"nano": {"base_packages": "harmless"}}).get_row("nano")
        assert "FAILED" in row and "apt cannot install harmless" in row
    finally:
        lab["nano"].run(BREAK_BOOTLOADER.format("half-configured", "installed"))


@pytest.mark.parametrize("options", ["size=1m", "nr_inodes=1"])
def test_full_upload_directory_is_named(lab, run_playbook, options):
    lab["nano"].run(f"mkdir /mnt/small && mount -t tmpfs -o {options} small /mnt/small")
    try:
        variables = {"ansible_remote_tmp": "/mnt/small/tmp", "python_env_packages": ["six", "rich"]}
        row = run_playbook({"nano": variables}, "--tags=stacks").get_row("nano")
    finally:
        lab["nano"].run("umount /mnt/small && rmdir /mnt/small")
    expected = "Too little disk: /mnt/small has" if options == "size=1m" else "No space left on device"
    assert expected in row and "/mnt/small/tmp" in row and "-vvv" not in row


def test_table_names_full_temporary_directory_of_controller(run_playbook, tmp_path):
    run_command(*AS_ROOT, "mount", "-t", "tmpfs", "-o", f"size=4k,uid={os.getuid()}", "small", tmp_path)
    try:
        (tmp_path / "padding").write_bytes(bytes(4096))
        run = run_playbook({"nano": {}}, env={"ANSIBLE_LOCAL_TEMP": str(tmp_path)})
    finally:
        run_command(*AS_ROOT, "umount", tmp_path)
    assert run.rc == 2
    assert f"No space left on device. {tmp_path}, which holds" in run.get_row("nano")
