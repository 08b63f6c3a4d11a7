"""Each error signature, alone and embedded in the output of a parallel build."""

# ruff: noqa: RUF001 (gcc prints these quotes and colons)

import random
from pathlib import Path

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.system.diagnosis import scan
from ansible_collections.edgelab.boards.plugins.module_utils.system.diagnosis.diagnose import (
    diagnose_file,
    diagnose_text,
)

TEST_DIRECTORY = Path(__file__).parent
SIGNATURES = [
    row.split(" | ")
    for row in (TEST_DIRECTORY / "signatures.txt").read_text("utf-8").splitlines()
    if row[0] != "#"
]
HARMLESS = [
    "[ 41%] Building CXX object CMakeFiles/core.dir/error.cc.o",
    "[12/90] Building CXX object out_of_memory/Killed.cc.o",
    "c++ -Werror -Werror=non-virtual-dtor -m64 -c error.cc -o error.o",
    "a.h:3:7: warning: ‘class A’ has virtual functions and accessible non-virtual destructor",
    'a.cc:9:2: warning: unused variable\n    9 |   die("error: out of memory");\n      |   ^~~',
    'a.cc:9:2: warning: unused variable\n   die("fatal error: No space left on device");\n   ^~~',
    "a.cc:7:1: 警告：未使用的变量",
    "a.cc:2:1: note: in expansion of macro ‘ERROR’",
    "a.cc: In function ‘void error::Raise()’:",
    "-- Performing Test HAVE_AVX - Failed",
    "-- Could NOT find CUDA (missing: CUDA_TOOLKIT_ROOT_DIR)",
    "-- Looking for cpuid.h - not found",
    "checking for library containing error... no",
    "CMake Warning at a.cmake:1 (message):\n  Could NOT find Doxygen (missing: DOXYGEN_EXECUTABLE)\n\n",
    "fatal: not a git repository (or any of the parent directories): .git",
    "make[1]: [Makefile:9: clean] Error 1 (ignored)",
    "make: Warning: File 'a.cc' has modification time 9 s in the future",
    "distcc[41] ERROR: nonblocking connect to 10.0.0.2:3632 failed: Connection refused",
    "distcc[41] (dcc_build_somewhere) Warning: failed to distribute, running locally instead",
    "/bin/sh: 1: lsb_release: not found\n[  2%] Built target version",
    "curl: (6) Could not resolve host: a.example\n-- Downloading... done",
    "fatal: early EOF\nfatal: index-pack failed\n-- Had to git clone more than once: 2 times.",
    "Downloading 10%\rDownloading 60%\rDownloading 100%",
    "caf\udce9 \udcff\udcfe",
]
PREFIXES = [
    "",
    "2024-03-01T10:00:00.123Z ",
    "[10:00:01] ",
    "#12 340.5 ",
    "Mar  1 10:00:00 nano sh[71]: ",
    "    ",
]


@pytest.mark.parametrize(("cause", "remedy_fragment", "line"), SIGNATURES)
def test_signature_yields_cause_and_remedy(cause, remedy_fragment, line):
    diagnosis = diagnose_text(line)
    assert (diagnosis.cause, diagnosis.line, diagnosis.line_number) == (cause, line, 1)
    assert remedy_fragment in diagnosis.remedy


@pytest.mark.parametrize("output", HARMLESS)
def test_harmless_output_does_not_explain_failure(output):
    diagnosis = diagnose_text(f"{output}\nmake: *** [all] Error 2\n")
    assert (diagnosis.cause, diagnosis.line) == ("unknown", "make: *** [all] Error 2")


@pytest.mark.parametrize("seed", range(8))
def test_signature_is_detected_in_noisy_log(seed, tmp_path, monkeypatch):
    rng = random.Random(seed)
    log = tmp_path / "log"
    for cause, _, line in [*SIGNATURES, ("unknown", "", "a.cc:1:1: error: expected ‘;’")]:
        monkeypatch.setattr(scan, "CHUNK_BYTES", rng.choice([4096, 5000, 1 << 18]))
        above = "\n".join(rng.choices(HARMLESS, k=rng.randrange(1, 120))).split("\n")
        rendered = rng.choice(["{}", "\x1b[01m\x1b[K{}\x1b[m\x1b[K"]).format(line)
        below = [*rng.choices(HARMLESS[2:4], k=rng.randrange(3)), "make[2]: *** [a.o] Error 1"]
        below += [
            *rng.choices(HARMLESS[:9], k=30),
            "/usr/bin/ld: cannot find -lcore",
            "make: *** [all] Error 2",
        ]
        prefix, end = rng.choice(PREFIXES), rng.choice(["\n", "\r\n"])
        text = "".join(prefix + row + end for row in "\n".join([*above, rendered, *below]).split("\n"))
        log.write_bytes(text.encode("utf-8", "surrogateescape"))
        diagnosis = diagnose_file(str(log))
        assert (diagnosis.cause, diagnosis.line, diagnosis.line_number) == (cause, line, len(above) + 1)
