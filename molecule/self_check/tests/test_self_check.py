"""self_check on healthy boards, then on the same boards with a fault injected for every check."""

import re
from pathlib import Path

import pytest

NANO = "quokka-desk7"
# These checks fail on the simulated Jetsons, which have no GPU.
GPU_CHECKS = {"gpu_access", "cuda_driver", "cuda_toolkit", "cudnn"}
# Excludes login logs, sudo's timestamp, Ansible's empty directory, and bytecode missing from the image.
LIST_FILES = r"""
find / /dev/shm /sys/class /sys/devices /sys/firmware /var/lib/edgelab-swap -xdev \
  \( -path /var/log/journal -o -name 'systemd-private-*' -o -name __pycache__ -o -path /var/lib/sudo \) -prune \
  -o -type d -printf '%p %m %U\n' -o -printf '%p %m %U %s %C@\n' |
  grep -vE '^/var/log/(lastlog|wtmp) |^/home/lab/.ansible(/tmp)? ' | sort
"""
SHELL_FUNCTIONS = r"""
program() { printf '#!/bin/sh\n%s\n' "$2" >"$1"; chmod +x "$1"; }
package() {
  printf 'Package: %s\nStatus: install ok installed\nVersion: 1\nArchitecture: all\n' "$1"
  printf 'Maintainer: none\nDescription: none\n\n'
} >>/var/lib/dpkg/status
"""
ADD_MISSING_JETPACK_FILES = """
mknod -m 660 /dev/nvhost-ctrl-gpu c 1 3; chgrp video /dev/nvhost-ctrl-gpu
cd /usr/local/cuda; mkdir lib64/stubs; touch include/cuda.h lib64/libcudart.so lib64/stubs/libcuda.so
program bin/nvcc 'echo Cuda compilation tools, release 10.2, V10.2.300'
for name in libcuda.so.1 libcudnn.so.8; do gcc -shared -xc /dev/null -Wl,-soname,$name -o /usr/lib/$name; done
ldconfig; package python3-libnvinfer
"""
# Unusual syntax that pam_env and pam_limits accept.
WRITE_UNUSUAL_LOGIN_FILES = r"""
printf 'PATH="/opt/x:\\\n# a comment\n/usr/bin:/bin"\n' >/etc/environment
echo '* SOFT NOFILE 5000' >>/etc/security/limits.conf
"""
PERSONAL_DATA = {
    "host": "platypus-cam",
    "user": "wombatzhu",
    "name": "Marigold",
    "home": "/srv/people/wz",
    "serial": "1423019123456",
    "mac": "48:b0:2d:15:ab:cd",
    "ipv6": "2001:db8::17",
    "password": "Tr0ub4dor",
    "inventory": NANO,
}
# Writes PERSONAL_DATA to its standard locations, and into text that the report quotes.
INJECT_PERSONAL_DATA = """
echo "127.0.1.1 {host}" >>/etc/hosts; hostname {host}
useradd --comment '{name} Zhu,,,' --home-dir {home} {user}
printf '{serial}\\0' >/sys/firmware/devicetree/base/serial-number
printf 'Nano of {name}\\0' >/sys/firmware/devicetree/base/model
proxy=http://{user}:{password}@{address}:3128
echo "http_proxy=$proxy" >>/etc/environment; echo "Acquire::ftp::Proxy \\"$proxy\\";" >/etc/apt/apt.conf.d/98p
echo '< POWER_MODEL ID=5 NAME={user}_{serial} >' >>/etc/nvpmodel.conf
program /usr/local/sbin/nvpmodel "echo NVPM WARN: {host} {inventory} {home}/a {address} {ipv6} {mac} $proxy end"
"""
FAULT_SCRIPTS = {
    NANO: {
        "current_power_mode": "",  # caused by INJECT_PERSONAL_DATA
        "power_mode_list": "echo '< POWER_MODEL NAME=LATE ID=7 >' >>/etc/nvpmodel.conf",
        "fan_control": "rm /sys/devices/pwm-fan/temp_control",
        "gpu_access": "chgrp root /dev/nvhost-ctrl-gpu",
        "cuda_toolkit": "echo 'CUDA Version 10.0.1' >/usr/local/cuda/version.txt; rm /usr/local/cuda/version.json",
        "cudnn": "sed -i s/8/7/ /usr/include/cudnn_version.h",
        "tensorrt_headers": "echo 'class {' >>/usr/include/x86_64-linux-gnu/NvInfer.h",
        "python_bindings": "rm -r /usr/lib/python3.6/dist-packages/tensorrt*",
        "apt_sources": "echo 'deb file:/<SOC> r32.7 main' >/etc/apt/sources.list.d/nvidia.list",
        "apt_downloads": r"""program /usr/local/bin/apt-get "echo \"'http://a/b.deb' b.deb 1 MD5Sum:0\"" """,
        "our_units": "printf '[Service]\\nType=oneshot\\nExecStart=/bin/false\\n' "
        ">/etc/systemd/system/edgelab-fan.service; systemctl start edgelab-fan || true",
        "login_limits": "echo '* - nofile 1024' >/etc/security/limits.d/99-late.conf",
        "login_environment": "sed -i /pam_env/d /etc/pam.d/sshd",
    },
    "orin": {
        **dict.fromkeys(GPU_CHECKS, ""),
        "device_tree": r"printf 'nvidia,p9999\0nvidia,tegra999\0' >/sys/firmware/devicetree/base/compatible",
        "l4t_release": "sed -i s/R36/R99/ /etc/nv_tegra_release",
        "boot_packages": "dpkg --purge --force-hold nvidia-l4t-core nvidia-l4t-kernel nvidia-l4t-bootloader",
        "power_mode_service": "rm /etc/systemd/system/nvpmodel.service; systemctl daemon-reload",
        "jetson_clocks": "sed -i s/--fan//g /usr/bin/jetson_clocks",
        "clock_ranges": "mv /sys/class/devfreq/17000000.gpu /sys/class/devfreq/devfreq0",
        "tensorrt_layout": "rm /usr/lib/x86_64-linux-gnu/libnvinfer.so",
        "tensorrt_headers": "",  # caused by the tensorrt_layout fault
        "records": "echo '{' >/var/lib/edgelab/records/login_settings.json",
        "apt_dependencies": "echo 'nonsense {' >/etc/apt/apt.conf.d/00bad; echo '\"' >>/etc/apt/apt.conf.d/00bad",
        "certificates": "rm /etc/ssl/certs/ca-certificates.crt",
        "locale": "rm -r /usr/lib/locale/C.UTF-8",
        # This one crashes its check.
        "login_environment": "rm /etc/ld.so.conf; mkdir /etc/ld.so.conf",
    },
    "rk3399": {
        "facts": ": >/usr/lib/os-release",
        "architecture": "program /usr/local/bin/dpkg 'echo armhf'",
        "loader_cache": "program /usr/local/sbin/ldconfig 'echo \"  libz.so.1 (libc6)\"'",
        "programs": "rm /usr/sbin/userdel",
        "system_python": "rm -r /usr/lib/python3.9/venv",
        "compiler": "program /usr/local/bin/gcc 'echo 4.9.4'",
        "kernel_files": ": >/run/rig/boot_id",
        "swap_disk": "mount -t tmpfs -o size=1m,mode=755 none /var/lib/edgelab-swap",
        "disks": "",  # caused by the swap_disk fault
        "runs_programs": "mount --bind /var/tmp /var/tmp; mount -o remount,bind,noexec /var/tmp",
        "protected_folders": "chmod 777 /opt",
        "ssh_service": "systemctl mask ssh.service",
        "timedatectl": "systemctl mask --now systemd-timedated.service",
        "boot_ends": "",  # caused by the systemd fault
        "systemd": "program /usr/local/bin/systemctl "
        """'case $1 in --version) echo systemd 215;; is-*) echo starting;; *) /bin/systemctl "$@";; esac'""",
        "cgroups": "mount --bind /dev/null /proc/1/cgroup",
        "ssh_keys": "echo 'AuthorizedKeysFile /etc/ssh/keys/%u' >>/etc/ssh/sshd_config",
        "ssh_forwarding": "echo 'AllowTcpForwarding local' >>/etc/ssh/sshd_config",
        "accounts": "groupdel video",
        "dpkg_database": "sed -i '/^Package: make$/,/^$/s/ok installed/ok half-configured/' /var/lib/dpkg/status",
        "governors": "echo simple_ondemand >/sys/class/devfreq/ff9a0000.gpu/available_governors",
        "temperature": "echo 100000 >/sys/class/thermal/thermal_zone0/temp",
    },
}


def run_self_check(lab, directory, **options):
    """Run self_check; return the run and each board's report path."""
    run = lab.playbook("edgelab.boards.self_check", store=directory / "store", **options)
    table = run.output.partition("\nBOARD ")[2]
    matches = re.findall(r"(?ms)^(\S+) .*?Report:\s+(\S+)", table)
    return run, {host: Path(path) for host, path in matches}


def list_checks_with_result(report, result):
    return set(re.findall(rf"(?m)^(\w+): {result}$", report.read_text()))


def snapshot_files(lab):
    return {name: set(board.run(LIST_FILES).stdout.splitlines()) for name, board in lab.boards.items()}


@pytest.fixture(scope="module")
def healthy_results(lab, tmp_path_factory):
    """Only the Orin has been provisioned. This ansible-core needs the private Python on the Nano."""
    directory = tmp_path_factory.mktemp("healthy")
    lab[NANO].run(f"set -e{SHELL_FUNCTIONS}{ADD_MISSING_JETPACK_FILES}")
    lab["orin"].run(WRITE_UNUSUAL_LOGIN_FILES)
    settings = {"swap_size": 0, "jetson_perf_clocks": True}
    assert lab.playbook(limit="orin", extra_vars=settings, store=directory / "store").rc == 0
    before = snapshot_files(lab)
    run, reports = run_self_check(lab, directory)
    return run, reports, {name: before[name] ^ files for name, files in snapshot_files(lab).items()}


def test_all_checks_pass_on_healthy_boards(healthy_results):
    run, reports, _ = healthy_results
    assert {host: list_checks_with_result(report, "does not hold") for host, report in reports.items()} == {
        NANO: set(),
        "orin": GPU_CHECKS,
        "rk3399": set(),
    }
    assert list_checks_with_result(reports[NANO], "not applicable") == {"records", "our_units", "governors"}
    assert {"records", "our_units"} < list_checks_with_result(reports["orin"], "holds")
    assert {host: counts["failed"] for host, counts in run.recap.items()} == {NANO: 0, "orin": 1, "rk3399": 0}


def test_self_check_modifies_no_files(healthy_results):
    assert healthy_results[2] == {NANO: set(), "orin": set(), "rk3399": set()}


def test_pam_parses_unusual_lines_like_self_check(healthy_results, ssh):
    observed = ssh("orin", "student").check_output("echo $PATH; ulimit -Sn").split()
    assert observed == ["/usr/local/cuda/bin:/opt/x:/usr/bin:/bin", "5000"]


def test_unpinning_clocks_preserves_fan_and_core_state(healthy_results, lab):
    online = "/sys/devices/system/cpu/cpu7/online"
    lab["orin"].run(f"systemctl stop nvfancontrol; echo 0 >{online}; systemctl stop edgelab-clocks")
    observed = lab["orin"].run(f"systemctl is-active nvfancontrol; cat {online} /sys/devices/emc/override")
    assert observed.stdout.split() == ["inactive", "0", "0"]


@pytest.fixture(scope="module")
def faulty_reports(healthy_results, lab, tmp_path_factory):
    """The checks run on the Nano's system Python 3.6."""
    lab[NANO].run(
        f"set -e{SHELL_FUNCTIONS}" + INJECT_PERSONAL_DATA.format(address=lab[NANO].address, **PERSONAL_DATA)
    )
    for name, scripts in FAULT_SCRIPTS.items():
        lab[name].run("\n".join(["set -e", SHELL_FUNCTIONS, *scripts.values()]))
    return run_self_check(lab, tmp_path_factory.mktemp("broken"))[1]


@pytest.mark.parametrize("board", FAULT_SCRIPTS)
def test_only_checks_with_injected_faults_fail(faulty_reports, board):
    assert list_checks_with_result(faulty_reports[board], "does not hold") == set(FAULT_SCRIPTS[board])


def test_every_check_both_passes_and_fails(healthy_results, faulty_reports):
    passed_checks = set().union(
        *(list_checks_with_result(report, "holds") for report in healthy_results[1].values())
    )
    assert passed_checks == list_checks_with_result(healthy_results[1][NANO], "(?:holds|not applicable)")
    # A unit test covers the failure of the glibc check.
    assert passed_checks - set().union(*FAULT_SCRIPTS.values()) == {"glibc"}


def test_only_check_with_injected_crash_crashes(faulty_reports):
    crashes = [re.findall(r"crashed in .*", report.read_text()) for report in faulty_reports.values()]
    assert [len(matches) for matches in crashes] == [0, 1, 0]
    assert "IsADirectoryError" in crashes[1][0]


def test_report_and_its_file_name_contain_no_personal_data(faulty_reports, lab):
    text = faulty_reports[NANO].read_text()
    name_and_text = f"{faulty_reports[NANO].name} {text}".lower()
    private_values = [
        *PERSONAL_DATA.values(),
        lab[NANO].address,
        lab.access.password,
        "/home/",
        str(Path.cwd()),
    ]
    assert [value for value in private_values if value.lower() in name_and_text] == []
    normalized_text = " ".join(text.split())
    assert (
        "NVPM WARN: <hidden> <hidden> <hidden>/a <hidden> <hidden> <hidden> <hidden> end" in normalized_text
    )
    assert (
        "5 <hidden>_<hidden>" in normalized_text
        and "model=Nano of <hidden>, module=Jetson Nano" in normalized_text
    )
