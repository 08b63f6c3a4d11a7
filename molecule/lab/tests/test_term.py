"""A lab's life cycle, in order: provision, audit, bundle, re-flash offline, remove."""

import json
import re
from pathlib import Path

import pytest

# A proxy on a closed loopback port blocks the controller's network access.
NO_NETWORK = dict.fromkeys(("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"), "http://127.0.0.1:9")
LIST_FILES = r"""
find / /var/lib/edgelab-swap -xdev \( -path /var/log -o -path /tmp -o -path /home/lab/.ansible \) -prune -o \
  -type f -printf '%p\t%m %U %s %T@\n' -o -type l -printf '%p\t%l\n' -o -type d -printf '%p\t%m %U\n'
"""
DOCS_PATH = Path(__file__).parents[3] / "docs/remove.md"


def snapshot_files(board):
    lines = board.run(LIST_FILES).stdout.splitlines()
    # systemd recreates these at each boot, and when a service starts.
    return dict(line.split("\t") for line in lines if not line.startswith("/var/tmp/systemd-private-"))


def list_changed_paths(before, after):
    return sorted(path for path in before.keys() | after.keys() if before.get(path) != after.get(path))


def get_table(result):
    return " ".join(result.output.rpartition("\nBOARD ")[2].split())


@pytest.fixture(scope="module")
def work_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("term")


@pytest.fixture(scope="module")
def run_playbook(lab, work_directory):
    def run_collection_playbook(name, *arguments, store="store", extra_vars=None, **options):
        variables = {"boards_report_dir": work_directory / "reports", **(extra_vars or {})}
        return lab.playbook(
            f"edgelab.boards.{name}",
            *arguments,
            store=work_directory / store,
            extra_vars=variables,
            **options,
        )

    return run_collection_playbook


@pytest.fixture(scope="module", autouse=True)
def initial_snapshots(lab):
    return {name: snapshot_files(lab[name]) for name in ("nano", "firefly")}


def test_board_without_route_installs_packages_through_controller(lab, run_playbook):
    assert lab["firefly"].run("apt-get install -y tree", check=False).returncode != 0
    assert run_playbook("site").rc == 0
    assert "tree v" in lab["firefly"].run("tree --version").stdout
    listening_ports = re.findall(
        r" (?:0100007F|0+):(\w{4}) 0+:0000 0A", lab["firefly"].run("cat /proc/net/tcp").stdout
    )
    assert {int(port, 16) for port in listening_ports} == {22}


def test_reboot_skips_board_in_use_and_out_of_memory_smoke_test_reports_busy(lab, run_playbook):
    for name in ("nano", "orin"):
        lab[name].run("systemd-run --unit=homework --uid=student sleep 600")
    lab["nano"].run(
        """
        binding=$(echo /usr/lib/python3*/dist-packages/tensorrt/__init__.py)
        echo 'import os
if os.path.exists("/run/homework"): raise MemoryError' >> "$binding"
        touch /run/homework
        cp -p /etc/nv_tegra_release /run/release && sed -i 's/REVISION: 7.1/REVISION: 7.2/' /etc/nv_tegra_release
        """
    )
    boot_id = lab["orin"].run("cat /proc/sys/kernel/random/boot_id").stdout
    busy_run = run_playbook("site", limit="nano,orin", extra_vars={"boards_allow_reboot": True})
    assert busy_run.rc == 0
    assert "skipped: someone is using the board" in get_table(busy_run)
    assert re.search(r"nano .* busy .*ran out of memory", get_table(busy_run), re.IGNORECASE)
    assert lab["orin"].run("cat /proc/sys/kernel/random/boot_id").stdout == boot_id

    for name in ("nano", "orin"):
        lab[name].run("systemctl stop homework; rm -f /run/homework")
    lab["nano"].run("cp -p /run/release /etc/nv_tegra_release")
    idle_run = run_playbook("site", limit="nano,orin", extra_vars={"boards_allow_reboot": True})
    assert idle_run.rc == 0
    assert "2 of 2 fine" in get_table(idle_run)
    assert "MAXN" in lab["orin"].run("nvpmodel -q").stdout


DRIFTS = {
    "swapoff /var/lib/edgelab-swap/swapfile": "turn on /var/lib/edgelab-swap/swapfile",
    "nvpmodel -m 1": "set the power mode to MAXN",
    "systemctl disable edgelab-clocks": "enable edgelab-clocks.service",
    "echo 80 > /sys/devices/pwm-fan/target_pwm": "start edgelab-fan.service",
    "dpkg --remove tree": "install tree",
    "apt-mark unhold nvidia-l4t-kernel": "hold nvidia-l4t-kernel",
    "gpasswd --delete student video": "add student to video",
    "rm /etc/security/limits.d/90-edgelab.conf": "write /etc/security/limits.d/90-edgelab.conf",
    "rm /opt/edgelab/tensorrt/include/NvInfer.h": "build /opt/edgelab/tensorrt",
    "rm /opt/edgelab/venv/lib/python3*/site-packages/numpy/version.py": "(numpy/version.py deleted)",
}


def test_audit_reports_each_drift_and_changes_nothing(lab, run_playbook, work_directory):
    lab["nano"].run("\n".join(DRIFTS))
    lab["firefly"].run("echo ondemand > /sys/devices/system/cpu/cpufreq/policy4/scaling_governor")
    # SD card corruption changes content but not timestamps. A wrong checksum in the manifest simulates it.
    lab["firefly"].run(
        """
        /opt/edgelab/python/3.11/bin/python3 -IB - /opt/edgelab/venv/.edgelab-manifest.json <<'END'
import json, sys
manifest = json.load(open(sys.argv[1]))
manifest["files"]["lib/python3.11/site-packages/onnxruntime/__init__.py"][-1] = "0" * 32
json.dump(manifest, open(sys.argv[1], "w"))
END
        """
    )
    before = {name: snapshot_files(board) for name, board in lab.boards.items()}
    audit_run = run_playbook("audit", extra_vars={"audit_proofs": True})
    assert {name: list_changed_paths(before[name], snapshot_files(lab[name])) for name in before} == {
        name: [] for name in before
    }
    assert audit_run.rc != 0
    assert {name: counts["failed"] for name, counts in audit_run.recap.items()} == {
        "nano": 1,
        "firefly": 1,
        "orin": 0,
    }
    report = json.loads((work_directory / "reports/audit/report.json").read_text())
    drift = {board["host"]: " ".join(board["drift"]) for board in report["boards"]}
    assert [step for step in DRIFTS.values() if step not in drift["nano"]] == []
    assert "policy4/scaling_governor to performance" in drift["firefly"]
    assert "repair the shared venv (onnxruntime/__init__.py changed)" in drift["firefly"]
    assert drift["orin"] == ""
    assert "DISK FREE" in audit_run.output
    assert re.search(r"onnxruntime: Its smoke test failed.*numpy", get_table(audit_run))


def test_earlier_version_is_restored_from_store(run_playbook):
    upgrade_run = run_playbook("site", limit="nano", extra_vars={"ort_build_version": "1.11.1"})
    assert upgrade_run.rc == 0
    assert "onnxruntime 1.11.1" in get_table(upgrade_run)
    downgrade_run = run_playbook("site", limit="nano", env=NO_NETWORK)
    assert downgrade_run.rc == 0
    assert "onnxruntime 1.9.0" in get_table(downgrade_run)
    assert run_playbook("audit", limit="nano", env=NO_NETWORK).rc == 0


def test_remove_deletes_one_stack_then_all_and_leaves_only_documented_paths(
    lab, run_playbook, initial_snapshots
):
    lab["nano"].run("echo thesis > /home/student/thesis.txt")
    before = snapshot_files(lab["nano"])
    assert "Nothing is named" in get_table(run_playbook("remove", limit="nano"))
    assert list_changed_paths(before, snapshot_files(lab["nano"])) == []
    assert run_playbook("remove", limit="nano", extra_vars={"remove_stacks": "onnxruntime"}).rc == 0
    python = "/opt/edgelab/venv/bin/python -Bc"
    assert lab["nano"].run(f"{python} 'import onnxruntime'", check=False).returncode != 0
    lab["nano"].run(f"{python} 'import tensorrt'")

    before = snapshot_files(lab["nano"])
    check_run = run_playbook("remove", "--check", limit="nano", extra_vars={"remove_stacks": "all"})
    assert check_run.recap["nano"]["changed"]
    assert list_changed_paths(before, snapshot_files(lab["nano"])) == []
    assert run_playbook("remove", limit="nano,firefly", extra_vars={"remove_stacks": "all"}).rc == 0
    listed_names = re.findall(r"Would remove (\S+)\.(?!\S)", get_table(check_run))
    deleted_paths = before.keys() - snapshot_files(lab["nano"]).keys()
    assert "/etc/security/limits.d/90-edgelab.conf" in deleted_paths
    assert [
        path
        for path in sorted(deleted_paths)
        if path.startswith(("/etc/", "/opt/", "/usr/local/"))
        # A listed path is deleted with its contents and its empty parents. Units are listed by name.
        and not any(name in path or name.startswith(f"{path}/") for name in listed_names)
    ] == []
    assert "5W" in lab["nano"].run("nvpmodel -q").stdout
    assert "video" not in lab["nano"].run("id -Gn student").stdout
    assert (
        "performance"
        not in lab["firefly"].run("cat /sys/devices/system/cpu/cpufreq/*/scaling_governor").stdout
    )
    assert lab["nano"].run("cat /home/student/thesis.txt").stdout == "thesis\n"
    documented_paths = tuple(
        re.findall(r"`(/[^`]+)`", DOCS_PATH.read_text().partition("## What stays")[2].partition("\n## ")[0])
    )
    test_created_paths = ("/home/student/thesis.txt", "/usr/lib/python3.9/dist-packages/tensorrt")
    for name, initial_files in initial_snapshots.items():
        changed = [
            path
            for path in list_changed_paths(initial_files, snapshot_files(lab[name]))
            if "/__pycache__" not in path
        ]
        assert [path for path in changed if not path.startswith(documented_paths + test_created_paths)] == []


def test_bundle_provisions_fresh_board_with_controller_and_board_offline(lab, run_playbook, work_directory):
    bundle, corrupt_bundle = work_directory / "term 1.tar", work_directory / "damaged.tar"
    # The bundle is made without this variable, and must still hold the package.
    extra_package = {"python_env_packages": "tabulate"}
    assert run_playbook("site", limit="firefly", extra_vars=extra_package).rc == 0
    lab["firefly"].stop()
    assert run_playbook("bundle", limit="firefly", extra_vars={"bundle_file": bundle}).rc == 0
    content = bytearray(bundle.read_bytes())
    content[len(content) // 2] ^= 1
    corrupt_bundle.write_bytes(content)
    second_store_options = {"store": "second", "env": NO_NETWORK}
    rejected_run = run_playbook("store", extra_vars={"bundle_import": corrupt_bundle}, **second_store_options)
    assert rejected_run.rc != 0
    assert "is corrupt" in rejected_run.output
    assert not list((work_directory / "second").glob("entries/*"))
    assert run_playbook("store", extra_vars={"bundle_import": bundle}, **second_store_options).rc == 0

    lab.recreate("firefly")
    before = snapshot_files(lab["firefly"])
    extra_requirements = {"boards_offline": True, "base_packages": "tree, ed", "ort_build_version": "1.16.3"}
    missing_files_run = run_playbook(
        "site", limit="firefly", extra_vars=extra_requirements, **second_store_options
    )
    assert missing_files_run.rc != 0
    assert "is missing onnxruntime-1.16.3-cp311" in get_table(missing_files_run)
    assert "is missing the Debian packages ed" in get_table(missing_files_run)
    assert [
        path for path in list_changed_paths(before, snapshot_files(lab["firefly"])) if "/sudo" not in path
    ] == []

    offline_run = run_playbook(
        "site", limit="firefly", extra_vars={"boards_offline": True}, **second_store_options
    )
    assert offline_run.rc == 0
    offline_variables = {"boards_offline": True, **extra_package}
    assert run_playbook("site", limit="firefly", extra_vars=offline_variables, **second_store_options).rc == 0
    lab["firefly"].run("/opt/edgelab/venv/bin/python -Bc 'import tabulate'")
    assert re.search(r"onnxruntime \S+ .*CPU 20\d\d-", get_table(offline_run))
    assert "tree v" in lab["firefly"].run("tree --version").stdout


def test_apt_uses_configured_mirror_without_modifying_board_sources(lab, run_playbook):
    sources = lab["orin"].run("cat /etc/apt/sources.list").stdout
    upstream = re.search(r"http://\S+", sources).group()
    lab["orin"].run(f"sed -i 's|{upstream}|http://retired.invalid/debian|' /etc/apt/sources.list")
    variables = {"base_packages": "tree, ed", "boards_mirrors": {"http://retired.invalid/debian": upstream}}
    assert run_playbook("site", "--tags=base", limit="orin", extra_vars=variables).rc == 0
    assert "GNU ed" in lab["orin"].run("ed --version").stdout
    assert "retired.invalid" in lab["orin"].run("cat /etc/apt/sources.list").stdout
