"""Large build logs: `build_diagnose` as a complete `ansible` command."""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import Cases, InvalidRunError, Timing, time_command
from tools.cache import ensure_collections_path

MB = 1000**2
BUILD_LINES = b"".join(
    b"[ %d%%] Building CXX object src/CMakeFiles/core.dir/error_%d.cc.o\n"
    b"/usr/bin/c++ -DNDEBUG -I/src/include -O3 -Werror=return-type -o error_%d.cc.o -c /src/error_%d.cc\n"
    b"/src/error_%d.cc:12:9: warning: unused variable 'count' [-Wunused-variable]\n"
    b"   12 |     int count = 0;\n"
    b"      |         ^~~~~\n" % (n % 100, n, n, n, n)
    for n in range(1000)
)
# Each of these errors has to be ranked by its context lines.
RETRY_LINES = b"".join(
    b"fatal: unable to access 'https://git.lab/%d': Could not resolve host: git.lab\n[  1%%] Building a.o\n"
    % n
    for n in range(1000)
)
ONE_LINE = b"error_code.cc.o -Wl,--fatal-warnings " * 10000
ERROR_LINES = b"\nsh: 1: patchelf: not found\nmake: *** [Makefile:10: all] Error 127\n"
CASES = {
    "diagnose_5mb": (BUILD_LINES, 5 * MB),
    "diagnose_500mb": (BUILD_LINES, 500 * MB),
    "diagnose_500mb_one_line": (ONE_LINE, 500 * MB),
    "diagnose_500mb_of_retries": (RETRY_LINES, 500 * MB),
}


def measure_cases() -> Cases:
    """Time logs whose error is at the end, so that every line is read."""
    return ((name, _time_diagnosis(block, size)) for name, (block, size) in CASES.items())


def _time_diagnosis(block: bytes, size: int) -> Timing:
    with tempfile.NamedTemporaryFile(suffix=".log") as log:
        while log.tell() < size:
            log.write(block)
        log.write(ERROR_LINES)
        log.flush()
        ansible = Path(sys.executable).with_name("ansible")
        timing = time_command(
            [ansible, "localhost", "-m", "edgelab.boards.build_diagnose", "-a", f"log={log.name}"],
            {**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(ensure_collections_path())},
        )
    if '"cause": "tool_missing"' not in timing.output:
        raise InvalidRunError(f"build_diagnose missed the error:\n{timing.output}")
    return timing
