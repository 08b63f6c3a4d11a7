"""Runs wheel_verify through Ansible's command line."""

import json
import subprocess
import sys

import yaml
from ansible_collections.edgelab.boards.plugins.modules import wheel_verify

from tests.unit.verify.builders import create_elf, create_wheel

CPU_BUILD = {"_core.so": create_elf(module="_core")}


def run_ansible(directory, *arguments):
    command = [sys.executable, "-m", "ansible", *arguments]
    return subprocess.run(command, cwd=directory, stdin=subprocess.DEVNULL, capture_output=True, text=True)


def test_adhoc_command_in_check_mode(tmp_path):
    path = create_wheel(tmp_path, CPU_BUILD, name="onnxruntime")
    arguments = f"path={path.name} target='arch=arm64 python=3.6 gpu_arch=sm_53'"
    run = run_ansible(
        tmp_path, "adhoc", "localhost", "-C", "-m", "edgelab.boards.wheel_verify", "-a", arguments
    )
    result = json.loads(run.stdout.partition("FAILED! =>")[2])
    assert run.returncode == 2
    assert [finding["check"] for finding in result["problems"]] == ["gpu"]
    assert "CPU build" in result["msg"]
    assert result["problems"][0].keys() == {"check", "message"}
    assert result.keys() >= yaml.safe_load(wheel_verify.RETURN).keys()
    assert result["unchecked"] == ["glibc", "glibcxx", "cxxabi", "cuda", "cudnn", "tensorrt", "libraries"]


def test_playbook_runs_without_connection(tmp_path):
    files = tmp_path / "my play/files"
    files.mkdir(parents=True)
    (tmp_path / "轮子").mkdir()
    name = create_wheel(files, CPU_BUILD, name="onnxruntime").name
    templated = create_wheel(tmp_path / "轮子", {}, overrides={"{{ 6 * 7 }}": b""}).relative_to(tmp_path)
    calls = {
        "facts": {"path": name},
        "cpu": {"path": name, "gpu_required": "no"},
        "python": {"path": name, "gpu_required": False, "target": {"python": "3.8"}},
        "float": {"path": name, "target": {"python": 3.10}},
        "absent": {"path": "absent.whl"},
        "misspelt": {"path": name, "gpu_requierd": False},
        "templated": {"path": str(templated)},
    }
    board = {
        "arch": "aarch64",
        "python": "3.6",
        "gpu_arch": "{{ '53' if inventory_hostname == 'nano' else '' }}",
    }
    results = "{{ {" + ", ".join(f"'{key}': {key}_result" for key in calls) + "} | to_json }}"
    tasks = [
        {"set_fact": {"board": board, "cacheable": True}},
        *(
            {"edgelab.boards.wheel_verify": options, "register": f"{key}_result", "ignore_errors": True}
            for key, options in calls.items()
        ),
        {
            "copy": {"content": results, "dest": f"{tmp_path}/{{{{ inventory_hostname }}}}"},
            "delegate_to": "localhost",
        },
    ]
    # Nothing listens on port 1.
    play = {"hosts": "all", "gather_facts": False, "vars": {"ansible_ssh_args": "-o HostName=127.0.0.1 -p 1"}}
    (files.parent / "play.yml").write_text(json.dumps([{**play, "tasks": tasks}], ensure_ascii=False))
    run = run_ansible(tmp_path, "playbook", "-i", "nano,firefly", "my play/play.yml")
    assert run.returncode == 0, run.stdout + run.stderr
    nano, firefly = (json.loads((tmp_path / host).read_text()) for host in ("nano", "firefly"))
    assert "CPU build" in nano["facts"]["msg"]
    for result in (firefly["facts"], nano["cpu"]):
        assert (result["failed"], result["changed"], result["problems"]) == (False, False, [])
    assert "the board has Python 3.8" in nano["python"]["msg"]
    assert "quotes" in nano["float"]["msg"]
    assert "no file absent.whl on the controller" in nano["absent"]["msg"]
    assert "gpu_requierd" in nano["misspelt"]["msg"]
    assert "{{ 6 * 7 }}" in nano["templated"]["msg"]
