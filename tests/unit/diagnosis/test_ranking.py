"""Ranking of several failure lines, and malformed logs."""

import random
import tracemalloc

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.system.diagnosis.diagnose import (
    diagnose_file,
    diagnose_text,
)

MAKE = "make: *** [all] Error 2"
SYNTAX = "a.cc:1:1: error: expected ';'"
TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1, in f\n    f()'
NO_VERSION = "ERROR: Could not find a version that satisfies the requirement six (from versions: none)"
RETRY = (
    "WARNING: Retrying (Retry(total={})) after connection broken by 'Failed to establish a new connection'"
)
WARNINGS = "\n".join(["a.cc:1:1: warning: unused variable"] * 200)

# The expected cause, then the log, whose expected line starts with ">".
LOGS = {
    "consequence after its cause": ["unknown", ">" + SYNTAX, "ld: cannot find -lcore", MAKE],
    "kill after an earlier error": ["out_of_memory", SYNTAX, WARNINGS, ">make: *** [a.o] Error 137"],
    "truncated assembler input": [
        "out_of_memory",
        "{standard input}:9: Error: unknown pseudo-op: `.cf'",
        ">c++: fatal error: Killed signal terminated program cc1plus",
    ],
    "nvcc under FindCUDA": [
        "out_of_memory",
        ">Killed",
        "CMake Error at a.cmake:2 (message):",
        "  Error generating",
    ],
    "implausible allocation size": [
        "unknown",
        "cc1plus: out of memory allocating 18446744073709402512 bytes after a total of 1150976 bytes",
        ">" + MAKE,
    ],
    "pip offline": ["download", ">" + RETRY.format(0), NO_VERSION],
    "pip retried with success": [
        "python_dependency",
        RETRY.format(4),
        "Downloading a-1.whl (3 kB)",
        ">" + NO_VERSION,
    ],
    "apt offline": [
        "download",
        ">W: Failed to fetch http://a.example/InRelease  Temporary failure resolving 'a.example'",
        "E: Unable to locate package swig",
    ],
    "wrong clock causes a download failure": [
        "clock",
        ">  Certificate verification failed: The certificate chain uses not yet valid certificate.",
        "E: The repository 'https://a.example Release' does not have a Release file.",
    ],
    "a silent retry": ["unknown", "curl: (28) Operation timed out", "[ 1%] Building a.o", ">" + SYNTAX, MAKE],
    "git clone fails": [
        "download",
        ">fatal: early EOF",
        "fatal: index-pack failed",
        "CMake Error at a-gitclone.cmake:31 (message):",
        "  Failed to clone repository: 'https://a.example/a.git'",
        MAKE,
    ],
    "apt retried with success": [
        "unknown",
        "E: Failed to fetch http://a.example/a.deb  Connection failed",
        "E: Unable to fetch some archives, maybe run apt-get update",
        "Setting up a (1) ...",
        ">" + SYNTAX,
    ],
    "disk full during dpkg": [
        "disk_full",
        "dpkg: error processing archive a.deb (--unpack):",
        "> cannot copy extracted data: failed to write (No space left on device)",
        "E: Sub-process /usr/bin/dpkg returned an error code (1)",
    ],
    "pip's summary precedes the error": [
        "cuda_not_found",
        "  error: subprocess-exited-with-error",
        WARNINGS,
        ">  a.cc:1:1: fatal error: cuda.h: No such file or directory",
        "  error: command 'gcc' failed with exit status 1",
    ],
    "ninja's summary precedes the error": [
        "tool_missing",
        "FAILED: a.cc",
        "swig a.i",
        ">/bin/sh: 1: swig: not found",
        "[2/9] Building b.o",
        WARNINGS,
        "ninja: build stopped: subcommand failed.",
    ],
    "packaging without its tool": [
        "tool_missing",
        "fatal: Not a valid object name 2>/dev/null",
        ">sh: 1: patchelf: not found",
        TRACEBACK,
        "Exception: patch libpaddle.so failed, command: patchelf --set-rpath x",
    ],
    "an optional tool": ["unknown", "sh: 1: git: not found", TRACEBACK, ">KeyError: 'version'"],
    "a handled exception": [
        "unknown",
        TRACEBACK,
        "ModuleNotFoundError: No module named 'ujson'",
        "\nDuring handling of the above exception, another exception occurred:\n",
        TRACEBACK,
        ">KeyError: 'a'",
    ],
    "a wrapped exception": [
        "library_missing",
        TRACEBACK,
        ">ImportError: libopenblas.so.0: cannot open shared object file: No such file or directory",
        "\nThe above exception was the direct cause of the following exception:\n",
        TRACEBACK,
        "RuntimeError: The import failed",
    ],
    "TVM's bare assertion": [
        "model",
        'Traceback (most recent call last):\n  File "tvm/topi/nn/elemwise.py", line 130, in prelu',
        "    assert len(slope.shape) == 1",
        ">AssertionError",
    ],
    "missing library causes a CPU fallback": [
        "library_mismatch",
        ">[E:onnxruntime:Default] libcudnn.so.8: cannot open shared object file: No such file or directory",
        "[W:onnxruntime:Default] Failed to create CUDAExecutionProvider.",
    ],
    "missing transitive library": [
        "library_missing",
        ">ld: warning: libz.so.1, needed by liba.so, not found (try using -rpath or -rpath-link)",
        "liba.so: undefined reference to `inflate'",
    ],
    "an empty submodule": [
        "download",
        ">CMake Error at CMakeLists.txt:1 (add_subdirectory):\n  The source directory",
        "\n    /a/third_party/b\n",
        "  does not contain a CMakeLists.txt file.",
    ],
    "traceback precedes the subprocess output": [
        "tool_version",
        "subprocess.CalledProcessError: Command 'cmake' returned non-zero exit status 1.",
        "CMake Error at CMakeLists.txt:1 (cmake_minimum_required):",
        ">  CMake 3.26 or higher is\n  required.",
    ],
}


@pytest.mark.parametrize("name", LOGS)
def test_diagnosis_selects_root_cause_line(name):
    cause, *parts = LOGS[name]
    lines = "\n".join(parts).split("\n")
    (number,) = [line_number for line_number, line in enumerate(lines, 1) if line.startswith(">")]
    diagnosis = diagnose_text("\n".join(line.removeprefix(">") for line in lines))
    assert (diagnosis.cause, diagnosis.line_number) == (cause, number)


@pytest.mark.parametrize("text", ["", "\n", "[ 9%] Building a.o\n" + "\0" * 5000])
def test_log_without_errors_has_no_line(text):
    diagnosis = diagnose_text(text)
    assert (diagnosis.cause, diagnosis.line, diagnosis.line_number) == ("unknown", "", 0)


def test_url_credentials_are_redacted():
    diagnosis = diagnose_text("ERROR: Cannot connect to proxy http://lab:s3cr@t@proxy.example:3128/")
    assert diagnosis.line == "ERROR: Cannot connect to proxy http://***@proxy.example:3128/"


@pytest.mark.parametrize("filler", [b".", b"50%\r", b"[ 9%] Building error.cc.o\n"])
def test_peak_memory_is_bounded(filler, tmp_path):
    log = tmp_path / "log"
    log.write_bytes(filler * (30_000_000 // len(filler)) + b"cp: error writing: No space left on device")
    tracemalloc.start()
    diagnosis = diagnose_file(str(log))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert diagnosis.cause == "disk_full"
    assert len(diagnosis.line) < 2000
    assert peak < 8_000_000


def test_random_bytes_yield_printable_diagnosis(tmp_path):
    rng = random.Random(1)
    log = tmp_path / "log"
    tokens = [
        b"error: ",
        b"FAILED: ",
        b"CMake Error",
        b"\n",
        b"\r",
        b"\x1b[",
        b":",
        b"Killed",
        b"{name}",
        b"\xff",
    ]
    for _ in range(300):
        data = b"".join(rng.choices([*tokens, rng.randbytes(9)], k=rng.randrange(40)))
        log.write_bytes(data)
        diagnosis = diagnose_file(str(log))
        assert diagnosis.line_number <= data.count(b"\n") + 1
        assert not set(diagnosis.line + diagnosis.remedy) & set("\x1b\r\n\0")
