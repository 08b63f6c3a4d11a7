"""Inventories, variable files and -e, through the real ansible-playbook."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.unit.recipes.boards import JETPACK
from tests.unit.typed import forms
from tests.unit.typed.forms import GIB, LOST_DIGITS, STACKS, WHEEL, Rejected, RelativePath

PLAYBOOK = """
- hosts: "{{ groups | edgelab.boards.managed_hosts }}"
  gather_facts: false
  tasks: [dump_settings: {}]
"""
EXPECTED_VALUES = {
    "boards_stacks": STACKS,
    "swap_size": 8 * GIB,
    "jetson_perf_clocks": True,
    "ort_build_version": "1.10.0",
}
RAW_VALUES = {
    "boards_stacks": "ONNXRuntime, tensorrt",
    "swap_size": "8 GB",
    "jetson_perf_clocks": "yes",
    "ort_build_version": "1.10",
}


class Controller:
    def __init__(self, directory):
        self.directory = directory
        self.write_file(WHEEL, "")
        self.write_file("play.yml", PLAYBOOK)
        self.result_directory = directory / "results"
        self.result_directory.mkdir()

    def write_file(self, name, text, windows=False, encoding="utf-8"):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding, newline="\r\n" if windows else "\n")

    def run_program(self, program, *arguments):
        environment = {
            "ANSIBLE_ACTION_PLUGINS": str(Path(__file__).with_name("action_plugins")),
            "FACTS": json.dumps(JETPACK["5.1"]),
            "RESULT_DIRECTORY": str(self.result_directory),
        }
        return subprocess.run(
            [Path(sys.executable).with_name(program), *arguments],
            cwd=self.directory,
            env={**os.environ, **environment},
            input="",
            capture_output=True,
            text=True,
        )

    def dump_settings(self, *arguments):
        process = self.run_program("ansible-playbook", "play.yml", *arguments)
        assert process.returncode == 0, process.stdout + process.stderr
        return {path.name: json.loads(path.read_text()) for path in self.result_directory.iterdir()}

    def get_error_output(self, *arguments):
        process = self.run_program("ansible-playbook", "play.yml", *arguments)
        assert process.returncode != 0
        return " ".join(process.stderr.split())

    def is_expected(self, result, name, expected):
        if isinstance(expected, Rejected):
            return expected.message in result.get("error", "")
        value = str(self.directory / expected.path) if isinstance(expected, RelativePath) else expected
        return name in result and result[name] == value


@pytest.fixture
def controller(tmp_path):
    return Controller(tmp_path / "实验室 lab")


def format_yaml_line(name, raw):
    return f'{name}: "{raw}"' if raw.startswith("{{") else f"{name}: {raw}"


def format_yaml_host(host, name, raw):
    return f"    {host}:\n      {format_yaml_line(name, raw)}\n"


def format_ini_host(host, name, raw):
    return f'{host} {name}="{raw}"\n' if len(raw.split()) > 1 else f"{host} {name}={raw}\n"


def format_ini_group(host, name, raw):
    return f"[boards]\n{host}\n[of_{host}]\n{host}\n[of_{host}:vars]\n{name} = {raw}\n"


@pytest.mark.parametrize("windows", [False, True], ids=["unix", "windows"])
def test_every_input_form_is_normalized_or_rejected_with_its_cause(controller, windows):
    def create_cases(prefix, extra_cases):
        return {f"{prefix}{number}": case for number, case in enumerate(forms.COMMON + extra_cases)}

    def format_cases(format_host, cases):
        return "".join(format_host(host, name, raw) for host, (name, raw, _) in cases.items())

    yaml_cases, file_cases = create_cases("yaml", forms.YAML), create_cases("file", forms.YAML)
    host_line_cases, group_cases = (
        create_cases("line", forms.INI_HOST),
        create_cases("group", forms.INI_GROUP),
    )
    encoding = "utf-8-sig" if windows else "utf-8"
    yaml_inventory = "boards:\n  hosts:\n" + format_cases(format_yaml_host, yaml_cases)
    controller.write_file("inventory/hosts.yml", yaml_inventory, windows, encoding)
    ini = (
        "[boards]\n"
        + format_cases(format_ini_host, host_line_cases)
        + format_cases(format_ini_group, group_cases)
    )
    for host, (name, raw, _) in file_cases.items():
        ini += f"[boards]\n{host}\n[of_{host}]\n{host}\n"
        controller.write_file(
            f"inventory/group_vars/of_{host}.yml", format_yaml_line(name, raw), windows, encoding
        )
    controller.write_file("inventory/hosts", ini, windows)

    results = controller.dump_settings("-i", "inventory")
    mismatches = {
        host: (name, raw, results[host].get("error") or results[host].get(name))
        for host, (name, raw, expected) in {
            **yaml_cases,
            **file_cases,
            **host_line_cases,
            **group_cases,
        }.items()
        if not controller.is_expected(results[host], name, expected)
    }
    assert mismatches == {}


@pytest.mark.parametrize(
    "extra",
    [" ".join(f"{name}='{raw}'" for name, raw in RAW_VALUES.items()), json.dumps(RAW_VALUES), "@变量 a.yml"],
)
def test_extra_variables_are_normalized(controller, extra):
    text = "".join(f"{name}: '{raw}' \n" for name, raw in RAW_VALUES.items())
    controller.write_file("变量 a.yml", text, windows=True, encoding="utf-8-sig")
    result = controller.dump_settings("-i", "nano,", "-e", extra)["nano"]
    assert {name: result.get(name) for name in EXPECTED_VALUES} == EXPECTED_VALUES


@pytest.mark.parametrize(
    ("extra", "expected"),
    [
        ('{"ort_build_version": 1.10}', LOST_DIGITS),
        ("@unquoted.yml", LOST_DIGITS),
        ("boards_stacks=onnxruntime, tensorrt", Rejected("was cut off at a space")),
    ],
)
def test_extra_variables_with_lost_data_are_rejected(controller, extra, expected):
    controller.write_file("unquoted.yml", "ort_build_version: 1.10\n")
    assert expected.message in controller.dump_settings("-i", "nano,", "-e", extra)["nano"]["error"]


def test_vault_and_templated_values_are_parsed(controller):
    controller.write_file("password", "vault password\n")
    vault = "--vault-password-file=password"
    proxy = "http://me:s3cret@proxy.lab:3128"
    secret = controller.run_program(
        "ansible-vault", "encrypt_string", vault, "--name=boards_proxy", proxy
    ).stdout
    controller.write_file("group_vars/all.yml", secret + '\nort_build_version: "{{ pinned }}"\n')
    controller.write_file("hosts.yml", 'boards: {hosts: {quoted: {pinned: "1.10"}, bare: {pinned: 1.10}}}')
    results = controller.dump_settings("-i", "hosts.yml", vault)
    assert (results["quoted"]["boards_proxy"], results["quoted"]["ort_build_version"]) == (proxy, "1.10.0")
    assert LOST_DIGITS.message in results["bare"]["error"]


@pytest.mark.parametrize(
    ("name", "text", "encoding", "message"),
    [
        ("hosts.ini", "[boards]\nnano\n", "utf-8-sig", "starts with a byte-order mark"),
        ("hosts", "nano\norin\n", "utf-8-sig", "starts with a byte-order mark"),
        ("hosts.ini", "[boards]\nnano\n", "utf-16", "is in UTF-16"),
        ("hosts.yml", "```yml\nboards:\n  hosts:\n    nano:\n```\n", "utf-8", "is not valid YAML"),
        ("hosts.YML", "boards:\n  hosts:\n    nano:\n", "utf-8", "Rename it to end in .yml."),
        ("hosts.ini", "[Boards]\nnano\n", "utf-8", "has no boards. Its groups are: Boards."),
        ("hosts.ini", "[boards]\nnano\n[Build-Hosts]\npc\n", "utf-8", "Did you mean build_hosts?"),
    ],
)
def test_inventory_that_ansible_misparses_is_rejected(controller, name, text, encoding, message):
    controller.write_file(name, text, windows=True, encoding=encoding)
    assert message in controller.get_error_output("-i", name)


def test_gbk_inventory_is_rejected_only_for_non_ascii_values(controller):
    controller.write_file("hosts.ini", "# 实验室\n[boards]\nplain\nnamed swap_path=/交换\n", encoding="gbk")
    results = controller.dump_settings("-i", "hosts.ini")
    assert "error" not in results["plain"]
    assert "is not in UTF-8" in results["named"]["error"]
