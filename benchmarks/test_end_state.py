"""Checks a board as a student, whichever side provisioned it. baseline.py runs this."""

import json
import re
import shlex

from tools.cache import CHECKOUT

PYTHON = "/opt/edgelab/venv/bin/python"
SMOKE_TEST = (CHECKOUT / "plugins/plugin_utils/stacks/onnxruntime/on_board/smoke_test.py").read_text()


def test_login_has_file_limit_groups_and_cuda_path(host):
    print_cuda = "echo $CUDA_HOME ${PATH%%:*}"
    limit, groups, *cuda = host.check_output(
        f"ulimit -Sn; id -Gn; {print_cuda}; bash -lc '{print_cuda}'"
    ).splitlines()
    assert limit == "4096"
    assert {"video", "render"} <= set(groups.split())
    assert cuda == ["/usr/local/cuda /usr/local/cuda/bin"] * 2


def test_board_has_max_clocks(host):
    report = host.check_output(
        "/usr/sbin/nvpmodel -q; cd /sys/devices/system/cpu/cpu0/cpufreq; cat scaling_min_freq scaling_max_freq"
    )
    *_, min_frequency, max_frequency = report.splitlines()
    assert "MAXN" in report
    assert min_frequency == max_frequency


def test_board_has_swap(host):
    assert re.search(r"/var/lib/edgelab-swap/swapfile\s+file\s+65532", host.check_output("cat /proc/swaps"))


def test_boot_packages_have_apt_holds(host):
    selections = host.check_output("dpkg --get-selections 'nvidia-l4t-*'").split()[1::2]
    assert selections == ["hold"] * 3


def test_private_venv_runs_model_and_imports_jetpack_modules(host):
    script = shlex.quote(f"import cv2, tensorrt\n{SMOKE_TEST}")
    output = host.check_output(
        f"""edgelab-venv mine >&2 && mine/bin/python -c {script} '{{"device": "cpu"}}'"""
    )
    assert json.loads(output.splitlines()[-1])["max_error"] < 1e-4


def test_imports_load_precompiled_bytecode(host):
    log = host.run(f"{PYTHON} -v -c 'import numpy, onnxruntime'").stderr
    loaded = re.findall(r"code object from '?(/opt/edgelab/[^'\n]+)", log)
    assert len(loaded) > 50
    assert [path for path in loaded if not path.endswith(".pyc")] == []
