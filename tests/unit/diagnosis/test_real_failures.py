"""Diagnoses the logs of real tools that fail."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.system.diagnosis.diagnose import diagnose_text

FILES = {
    "main.cc": "int main() {}\n",
    "error.cc": "int f() { int unused; return 0; }\n",
    "syntax.cc": "int f() { return }\n",
    "undefined.cc": "int f(); int main() { return f(); }\n",
    "plugin.cc": "struct Factory { virtual void create() = 0; };\n",
    "gpu.cc": "#include <cuda.h>\n",
    "huge_macro.cc": "#define A(x) x x x x x x x x x x\nint a[] = { A(A(A(A(A(A(A(A(1 +)))))))) 1 };\n",
    "kill_self": "#!/bin/sh\nkill -9 $$\n",
    "old/CMakeLists.txt": "cmake_minimum_required(VERSION 99.1)\n",
    "find_package/CMakeLists.txt": "project(a NONE)\nfind_package(Optional)\nfind_package(Absent REQUIRED)\n",
    "hash.cmake": "file(DOWNLOAD file://${CMAKE_CURRENT_LIST_DIR}/kill_self got EXPECTED_HASH MD5="
    + "0" * 32
    + ")\n",
}
OBJECT = "g++ -c main.cc && "
FAILURES = [
    ("out_of_memory", "boards_build_jobs", "g++ -wrapper ./kill_self -c main.cc"),
    ("out_of_memory", "swap_size", "sh -c './kill_self; exit $$?'"),
    ("out_of_memory", "swap_size", "ulimit -v 150000; g++ -c huge_macro.cc"),
    ("out_of_memory", "swap_size", "ulimit -v 400000; PYTHON -c 'bytearray(1 << 32)'"),
    ("open_files", "ulimit", "ulimit -n 20; PYTHON -c \"[open('kill_self') for _ in range(30)]\""),
    ("open_files", "ulimit", OBJECT + "ulimit -n 4 && ld main.o"),
    ("disk_full", "boards_build_dir", "g++ -S main.cc -o - > /dev/full"),
    ("disk_full", "boards_build_dir", "cp main.cc /dev/full"),
    ("corrupt_object", "main.o", OBJECT + "truncate -s 200 main.o && g++ main.o"),
    ("corrupt_object", "main.o", OBJECT + "dd if=/dev/zero of=main.o count=2 && g++ main.o"),
    # Byte 18 of an ELF header is the machine, and octal 363 is RISC-V.
    (
        "cpu_architecture",
        "CPU",
        OBJECT + "printf '\\363' | dd of=main.o bs=1 seek=18 conv=notrunc && g++ main.o",
    ),
    ("tool_missing", "absent-tool", "absent-tool --version"),
    ("tool_missing", "absent-tool", "bash -c 'absent-tool; exit 1'"),
    ("tool_missing", "absent-tool", "PYTHON -c \"import subprocess; subprocess.run(['absent-tool'])\""),
    ("tool_version", "99.1", "cmake -S old -B out"),
    ("tool_version", "compiler", "g++ -std=c++97 -c main.cc"),
    ("non_virtual_destructor", "-Wno-error", "g++ -fdiagnostics-color -Werror=non-virtual-dtor -c plugin.cc"),
    ("cuda_not_found", "cuda.h", "g++ -nostdinc -I. -c gpu.cc"),
    ("library_missing", "absent", "g++ main.cc -labsent"),
    ("library_missing", "Absent", "cmake -S find_package -B out"),
    ("source_mismatch", "checksum", "cmake -P hash.cmake"),
    ("python_dependency", "absent", "PYTHON -c 'import absent'"),
    ("unknown", "expected primary-expression", "g++ -Wnon-virtual-dtor -c plugin.cc syntax.cc"),
    ("unknown", "undefined reference", "g++ undefined.cc"),
    ("unknown", "ZeroDivisionError", "PYTHON -c '1 / 0'"),
]
BUILD_FILES = {
    "make": ("Makefile", "all: a b\na:\n\t{}\nb:\n\tg++ -Wall -c error.cc\n"),
    "ninja": (
        "build.ninja",
        "rule a\n command = {}\nrule b\n command = g++ -Wall -c error.cc\nbuild a: a\nbuild b: b\n",
    ),
}


@pytest.mark.parametrize("tool", BUILD_FILES)
@pytest.mark.parametrize(("cause", "detail", "command"), FAILURES)
def test_real_tool_failure_is_diagnosed(tool, cause, detail, command, tmp_path):
    build_file, rules = BUILD_FILES[tool]
    for name, text in {**FILES, build_file: rules.format(command.replace("PYTHON", sys.executable))}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "kill_self").chmod(0o755)
    build = subprocess.run(
        [tool, "-j2"],
        cwd=tmp_path,
        env={"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    diagnosis = diagnose_text(build.stdout)
    assert build.returncode != 0
    assert diagnosis.cause == cause, build.stdout
    assert detail in (diagnosis.line if cause == "unknown" else diagnosis.remedy), build.stdout


def test_module_diagnoses_log_and_rejects_other_paths(tmp_path):
    (tmp_path / "log").write_text("[100%] Packing\nsh: 1: patchelf: not found\n")
    os.mkfifo(tmp_path / "pipe")
    task = {
        "edgelab.boards.build_diagnose": {"log": "{{ playbook_dir }}/{{ item }}"},
        "loop": ["log", "absent", "pipe"],
        "register": "results",
        "ignore_errors": True,
        "check_mode": True,
    }
    save = {"copy": {"content": "{{ results.results | to_json }}", "dest": str(tmp_path / "results")}}
    play = tmp_path / "play.yml"
    play.write_text(
        json.dumps(
            [{"hosts": "localhost", "connection": "local", "gather_facts": False, "tasks": [task, save]}]
        )
    )
    subprocess.run(
        [Path(sys.executable).with_name("ansible-playbook"), play], check=True, stdin=subprocess.DEVNULL
    )
    success, absent, pipe = json.loads((tmp_path / "results").read_text())
    assert (success["cause"], success["line_number"], success["changed"]) == ("tool_missing", 2, False)
    assert "No such file" in absent["msg"]
    assert "not a regular file" in pipe["msg"]
