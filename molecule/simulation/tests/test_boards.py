import time
from pathlib import Path

import pytest

PRINT_BOOT_ID = "cat /proc/sys/kernel/random/boot_id"
GOVERNOR_PATH = "/sys/devices/system/cpu/cpufreq/policy4/scaling_governor"
SWAP_PATH = "/var/lib/edgelab-swap/swapfile"
CAP_SYS_MODULE, CAP_SYS_TIME = 16, 25


def list_swap_files(board):
    return board.run("swapon --show=NAME --noheadings").stdout.split()


def test_every_unit_starts(lab):
    for board in lab.boards.values():
        assert board.run("systemctl --failed --no-legend").stdout == ""


def test_board_cannot_modify_host_clock_or_kernel(lab):
    capabilities = int(lab["nano"].run("sed -n 's/^CapBnd://p' /proc/1/status").stdout, 16)
    assert not capabilities & (1 << CAP_SYS_TIME | 1 << CAP_SYS_MODULE)
    assert lab["nano"].run("test -w /proc/sys/vm/swappiness", check=False).returncode == 1
    assert lab["nano"].run("ip route show default").stdout == ""


def test_sudo_requires_password_and_limits_apply(lab, ssh):
    assert "password is required" in ssh("orin").run("sudo -n true").stderr
    assert ssh("orin").check_output("echo %s | sudo -S id -u", lab.access.password) == "0"
    lab["orin"].run("echo 'student - nofile 777' >/etc/security/limits.d/test.conf")
    assert ssh("orin", "student").check_output("id -Gn; ulimit -n").split() == ["student", "777"]


def test_python_versions_match_board_specs(lab):
    script = "python3 -c 'import cv2, sys, tensorrt; print(sys.version[:3], tensorrt.__version__)'"
    assert lab["nano"].run(script).stdout == "3.6 8.2.1.0\n"
    assert lab["orin"].run(script).stdout == "3.9 10.3.0\n"
    assert lab["rk3399"].run("find /usr/bin -name 'python*'").stdout == ""


def test_playbooks_run_with_and_without_sudo_password(lab, tmp_path):
    playbook = tmp_path / "play.yml"
    playbook.write_text("[{hosts: all, become: true, gather_facts: false, tasks: [{raw: id}]}]")
    run = lab.playbook(playbook, limit="orin")
    assert (run.rc, list(run.recap), run.recap["orin"]["changed"]) == (0, ["orin"], 1)
    rejected_run = lab.playbook(playbook, limit="orin", sudo_password=False)
    assert "Missing sudo password" in rejected_run.output


def test_apt_works_through_proxies(lab):
    lab["orin"].run("apt-get install --yes ed && ed --version")
    assert "Remv nvidia-l4t-kernel" in lab["orin"].run("apt-get -s install conflicts-with-l4t").stdout
    assert lab["rk3399"].run("apt-config dump Acquire::http::Proxy").stdout == ""
    lab["rk3399"].run(f"http_proxy={lab.password_proxy_url} apt-get install --yes ed")
    assert "/pool/main/e/ed/" in lab.proxy.log.read_text()


def test_memory_is_limited(lab):
    allocate_command = "perl -e '$x = 1 x ($ARGV[0] << 20)' %d"
    assert [lab["rk3399"].run(allocate_command % size, check=False).returncode for size in (10, 300)] == [
        0,
        137,
    ]


def test_clocks_are_pinned_until_restart(lab):
    nano = lab["nano"]
    assert "MinFreq=1479000" in nano.run("nvpmodel -m 0 && jetson_clocks && jetson_clocks --show").stdout
    lab["rk3399"].run(f"echo performance >{GOVERNOR_PATH}")
    lab.restart("nano", "rk3399")
    assert "MinFreq=102000 MaxFreq=1479000" in nano.run("jetson_clocks --show").stdout
    assert lab["rk3399"].run(f"cat {GOVERNOR_PATH}").stdout == "ondemand\n"


def test_new_gating_mask_requires_reboot(lab):
    orin = lab["orin"]
    before = orin.run(PRINT_BOOT_ID).stdout
    assert orin.run("nvpmodel -m 0", check=False).returncode == 234
    assert orin.run("sleep 2 | timeout 1 nvpmodel -m 0", check=False).returncode == 124
    orin.run("nvpmodel -m 0", stdin="yes\n", check=False)
    for _ in range(600):
        current_boot_id = orin.run(PRINT_BOOT_ID, check=False)
        if current_boot_id.returncode == 0 and current_boot_id.stdout != before:
            break
        time.sleep(0.2)
    orin.wait_for_boot()
    assert orin.run(PRINT_BOOT_ID).stdout != before
    assert orin.run("nvpmodel -q && nvpmodel -m 3 && nvpmodel -q").stdout.split()[3::5] == [
        "MAXN",
        "MODE_50W",
    ]


def test_swap_is_isolated_per_board(lab):
    nano, orin = lab["nano"], lab["orin"]
    # The path is unique to this lab, since the host's /proc/swaps lists the swap files of all labs.
    unique_path = f"/mnt/usb/{lab.name}"
    for board, path in ((nano, SWAP_PATH), (orin, SWAP_PATH), (orin, unique_path)):
        board.run(f"fallocate -l 1M {path} && chmod 600 {path} && mkswap {path} && swapon {path}")
    assert (list_swap_files(nano), list_swap_files(orin)) == ([SWAP_PATH], [SWAP_PATH, unique_path])

    nano.run("swapoff --all")
    nano.run(f"echo '{SWAP_PATH} none swap defaults 0 0' >>/etc/fstab")
    assert list_swap_files(nano) == []
    lab.restart("nano")
    # Only a successful swapoff shows that the file was still active in the kernel.
    orin.run(f"swapoff {SWAP_PATH}")
    assert (list_swap_files(nano), list_swap_files(orin)) == ([SWAP_PATH], [unique_path])

    lab.restart("orin", power_cut=True)
    assert lab.name not in Path("/proc/swaps").read_text()
    orin.run(f"swapon {unique_path}")
    assert lab.name in Path("/proc/swaps").read_text()
    lab.recreate("orin")
    assert lab.name not in Path("/proc/swaps").read_text()


def test_reflashed_board_is_empty_and_has_new_host_key(lab, ssh):
    lab["rk3399"].run("touch /etc/mark /mnt/usb/mark")
    lab.recreate("rk3399", trusted=False)
    assert lab["rk3399"].run("find /etc /mnt/usb -name mark").stdout == ""
    with pytest.raises(RuntimeError, match="Host key verification failed"):
        ssh("rk3399").run("true")
    lab.access.trust_host_key(lab["rk3399"])
    assert ssh("rk3399").check_output("hostname") == "rk3399"
