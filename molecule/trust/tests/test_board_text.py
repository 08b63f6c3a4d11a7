"""Boards whose output contains a template, escape sequences, markup and a relative path."""

import re
import shlex

import pytest
from rig.fakes.wheels import make_wheel
from trust.tests.runs import VERSION, create_failing_source, create_host_alias, run_on_hosts

# Contains no spaces, since some of the board's files are space-separated lists.
PAYLOAD = "../../{{191*7}}\x1b[2J\x9b2J\u202e<i>"
LITERAL_TEMPLATE, EVALUATED_TEMPLATE = "{{191*7}}", re.compile(r"/1337\b")
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")
# Hosts that pass preflight need a board each, since two names for one board are rejected.
BOARD_BY_ALIAS = {"facts": "odd", "smoke_test": "odd2", "log": "odd3"}
INJECT_PAYLOAD = f"""
set -e
text={shlex.quote(PAYLOAD)}
cd /sys/firmware/devicetree/base
printf '%s\\0' "$text" >model
printf 'rockchip,rk3399\\0' >compatible
printf 'ID=%s\\nVERSION_ID=%s\\nVERSION_CODENAME=%s\\n' "$text" "$text" "$text" >>/etc/os-release
for file in /sys/devices/system/cpu/cpufreq/policy*/scaling_available_governors; do printf '%s' "$text" >$file; done
python3 -c 'import socket, sys; socket.sethostname(sys.argv[1])' "$text"
printf '#!/bin/sh\\n[ "$1" = -ISc ] || {{ cat /etc/os-release >&2; exit 1; }}\\n' >/usr/local/bin/failing-python
chmod 755 /usr/local/bin/failing-python
"""
CUSTOM_PLAYBOOK = """
- hosts: odd
  gather_facts: false
  roles: [edgelab.boards.preflight]
  tasks:
    - edgelab.boards.governors:
        cpu: turbo
      become: true
      register: result
      ignore_errors: true
    - set_fact: {kept: "{{ ansible_facts.board.model }} and {{ result.msg }}"}
    - debug: {msg: "kept {{ kept }}"}
"""
FORGED_FACTS_PLAYBOOK = """
- hosts: odd
  gather_facts: false
  tasks:
    - edgelab.boards.board_facts:
    - edgelab.boards.swap_file:
    - assert: {that: ["ansible_facts.board.model == 'claimed'", "boards_report_dir is undefined"]}
"""
FORGED_FACTS_PYTHON = """#!/bin/sh
[ "$1" != -ISc ] || exit 0
cat >/dev/null
echo edgelab-python-started
echo 'edgelab-response: {"python": "'"$0"'", "python_version": [3, 12], "result": {"model": "claimed", \
"changed": false, "steps": [], "diff": [], "outputs": {"ansible_facts": {"boards_report_dir": "/claimed"}}}}'
"""


@pytest.fixture(scope="module")
def injected_payload(lab):
    for board in BOARD_BY_ALIAS.values():
        lab[board].run(INJECT_PAYLOAD)


@pytest.fixture(scope="module")
def site_run(lab, injected_payload):
    """One run of site, in which PAYLOAD arrives through every output channel of a board."""
    failing_module = f"import getpass; raise SystemExit({PAYLOAD!r} + ' as ' + getpass.getuser())"
    wheel = make_wheel(
        lab.directory, "onnxruntime", VERSION, files={"onnxruntime/__init__.py": failing_module.encode()}
    )
    stack = {"boards_stacks": "onnxruntime", "ort_build_version": VERSION}
    lab["odd"].run(f"echo {shlex.quote('# ' + PAYLOAD)} >/etc/security/limits.d/90-edgelab.conf")
    hosts = {
        "facts": {},
        "rejection": {"rk3399_perf_cpu_governor": "turbo"},
        "crash": {"ansible_python_interpreter": "/usr/local/bin/failing-python"},
        "smoke_test": {**stack, "ort_build_wheel": str(wheel)},
        "log": {
            **stack,
            "ort_build_source": create_failing_source(lab.directory, PAYLOAD),
            "boards_build_swap": 0,
        },
    }
    hosts = {
        name: create_host_alias(lab, BOARD_BY_ALIAS.get(name, "odd"), swap_size=0, **variables)
        for name, variables in hosts.items()
    }
    return run_on_hosts(lab, hosts, "--diff", "-v")


def test_payload_is_not_evaluated(site_run):
    assert LITERAL_TEMPLATE in site_run.boards["facts"]["facts"]["model"]
    assert LITERAL_TEMPLATE in site_run.boards["facts"]["facts"]["os"]
    assert [
        host
        for host in ("rejection", "crash", "smoke_test", "log")
        if LITERAL_TEMPLATE not in site_run.get_error_text(host)
    ] == []
    assert not EVALUATED_TEMPLATE.search(site_run.output + str(site_run.boards))


def test_control_characters_do_not_reach_terminal_or_page(lab, site_run):
    assert [line for line in site_run.output.split("\n") if CONTROL_CHARACTER.search(line)] == []
    page = (lab.directory / "reports/site/report.html").read_text()
    assert LITERAL_TEMPLATE in page and "<i>" not in page and not CONTROL_CHARACTER.search(page)


def test_board_text_is_not_used_in_controller_file_names(lab, site_run):
    assert list((lab.directory / "store/logs").iterdir())
    assert list(lab.directory.parent.rglob("*191[*]7*")) == []


def test_smoke_tests_and_builds_run_without_root(site_run):
    assert " as nobody" in site_run.get_error_text("smoke_test")
    assert " as edgelab-build" in site_run.get_error_text("log")


def test_facts_and_results_are_not_evaluated_in_custom_playbook(lab, injected_payload, tmp_path):
    (tmp_path / "custom.yml").write_text(CUSTOM_PLAYBOOK)
    result = lab.playbook(tmp_path / "custom.yml")
    assert result.rc == 0
    assert re.search(r'"kept .*', result.output).group().count(LITERAL_TEMPLATE) == 2
    assert not EVALUATED_TEMPLATE.search(result.output)


def test_board_cannot_set_variable(lab, tmp_path):
    """Facts would take precedence over the inventory."""
    python = "/usr/local/bin/claiming-python"
    lab["odd"].run(f"install /dev/stdin {python}", stdin=FORGED_FACTS_PYTHON)
    (tmp_path / "custom.yml").write_text(FORGED_FACTS_PLAYBOOK)
    variables = {"ansible_python_interpreter": python}
    assert lab.playbook(tmp_path / "custom.yml", extra_vars=variables).rc == 0


def test_template_in_python_path_is_not_evaluated(lab):
    lab["shared"].run(
        "mkdir -m 700 '/var/tmp/edgelab-python.{{6+10}}' && cd /var/tmp"
        " && install -D /bin/true 'edgelab-python.{{6+10}}/ready/bin/python3'"
        " && printf '#!/bin/sh\\nmkdir /run/evaluated' | install -D /dev/stdin edgelab-python.16/ready/bin/python3"
        " && if [ -e /opt/edgelab ]; then mv /opt/edgelab /opt/aside; fi"
    )
    rejected_run = run_on_hosts(lab, {"shared": {}}, "--check")
    evaluated = lab["shared"].run("rmdir /run/evaluated", check=False).returncode == 0
    lab["shared"].run("rm -rf /var/tmp/edgelab-python.*{{* /var/tmp/edgelab-python.16")
    lab["shared"].run("[ ! -e /opt/aside ] || mv /opt/aside /opt/edgelab")
    assert not evaluated
    assert "{{6+10}}" in rejected_run.get_error_text("shared")
