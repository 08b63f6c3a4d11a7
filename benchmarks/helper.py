"""A real C++ build on an emulated arm64 board: through the playbook with an x86-64 helper, and manually.

The code is protobuf's and googletest's, instead of onnxruntime's, which would take hours under emulation.
"""

import json
import re
import shlex
import subprocess
import tarfile
import tempfile
from pathlib import Path

from rig.board import Board
from rig.engine import DOCKER
from rig.lab import Lab

from benchmarks.baseline import ANSIBLE_ENVIRONMENT
from benchmarks.timing import Cases, InvalidRunError, Samples, Timing, time_command
from tools.cache import CHECKOUT
from tools.debian import ensure_debian_source
from tools.pypi import download_wheel

HERE = Path(__file__).parent
# Provides onnxruntime's build.sh, which configures cmake/ and packs the library into the official wheel.
FAKE_SOURCE = CHECKOUT / "molecule/build/source"
VERSION = (FAKE_SOURCE / "VERSION_NUMBER").read_text().strip()
MIN_MANUAL_BUILD_SECONDS = 600
SHORT_BUILD_PATTERN = "gtest-all|gtest_unittest|gmock-all|gmock-actions_test|gmock-spec-builders_test"
PACKAGES = "ccache git patch python3-dev zlib1g-dev"
BUILDS = "/var/lib/edgelab-build"
BUILD_TREE = "build/Linux/Release"
# It uses the playbook's cmake and Python packages, so their installation is not in its time.
MANUAL_BUILD_SCRIPT = f"""
set -eu
PATH=$(echo {BUILDS}/onnxruntime-*/work/venv/bin):$PATH
tar --extract --file /var/tmp/source.tar.gz --directory /var/tmp
cd /var/tmp/source
bash build.sh --config Release --update --cmake_extra_defines CMAKE_BUILD_RPATH_USE_ORIGIN=ON FILES={{files}}
cmake --build {BUILD_TREE} --parallel "$(nproc)"
bash build.sh --config Release --build --build_wheel
"""


def measure_sides() -> Samples:
    return {side: [timing.seconds] for side, timing in _time_sides(".*").items()}


def measure_short_build() -> Cases:
    """Show the effect of the playbook's fixed cost on a build half as long."""
    yield from _time_sides(SHORT_BUILD_PATTERN).items()


def _time_sides(file_pattern: str) -> dict[str, Timing]:
    """Time both builds. `file_pattern` matches the names of googletest's files, without .cc."""
    with tempfile.TemporaryDirectory() as temporary_directory, Lab(HERE / "labs/helper.yml") as lab:
        board, source = lab["firefly"], pack_source(Path(temporary_directory, "source.tar.gz"))
        board.run(f"apt-get install --yes --no-install-recommends {PACKAGES}")
        subprocess.run([*DOCKER, "cp", source, f"{board.container}:/var/tmp"], check=True)
        if board.run(f"test -e {BUILDS}", check=False).returncode == 0:
            raise InvalidRunError("The board has built before, so its ccache may be warm.")

        playbook_timing = time_playbook_build(lab, source, file_pattern)
        compile_commands = read_compile_commands(board, f"{BUILDS}/onnxruntime-*/work/sources/onnxruntime")
        require_cold_cache_and_helper_use(lab, len(compile_commands))

        script = MANUAL_BUILD_SCRIPT.format(files=shlex.quote(file_pattern))
        manual_timing = time_command([*DOCKER, "exec", board.container, "sh", "-c", script])
        if not compile_commands or read_compile_commands(board, "/var/tmp/source") != compile_commands:
            raise InvalidRunError("The two sides did not compile the same objects with the same flags.")
        if manual_timing.seconds < MIN_MANUAL_BUILD_SECONDS:
            raise InvalidRunError(
                f"The manual build took only {manual_timing.seconds:.0f} s. Compile more files."
            )
    return {"collection": playbook_timing, "alone": manual_timing}


def pack_source(archive: Path) -> Path:
    wheel = download_wheel(f"onnxruntime=={VERSION}", "3.9", "manylinux2014_aarch64")
    with tarfile.open(archive, "w:gz", compresslevel=6) as tar:
        for name in ("VERSION_NUMBER", "build.sh", "include", "tools/build.py"):
            tar.add(FAKE_SOURCE / name, f"source/{name}")
        tar.add(HERE / "helper_source", "source/cmake")
        tar.add(wheel, f"source/official/{wheel.name}")
        for project in ("protobuf", "googletest"):
            with tarfile.open(ensure_debian_source(project, "bookworm")) as upstream:
                for member in filter(tarfile.TarInfo.isfile, upstream):
                    member.name, member.pax_headers = f"source/{member.name}", {}
                    tar.addfile(member, upstream.extractfile(member))
    return archive


def time_playbook_build(lab: Lab, source: Path, file_pattern: str) -> Timing:
    """Time the build. The store is empty, so the time includes fetching the helper's compiler."""
    variables = {
        "ort_build_version": VERSION,
        "ort_build_source": source,
        "ort_build_defines": {"FILES": file_pattern},
    }
    command = lab.create_playbook_command(
        "edgelab.boards.build", extra_vars=variables, store=source.parent / "store", env=ANSIBLE_ENVIRONMENT
    )
    return time_command(command.arguments, command.environment)


def read_compile_commands(board: Board, root: str) -> dict[str, list[str]]:
    """Return the compiler's arguments for each object file that was built under `root`."""
    root = board.run(f"echo {root}").stdout.strip()
    objects = board.run(f"cd {root}/{BUILD_TREE} && find CMakeFiles/*.dir -name '*.o'").stdout.replace(
        root, ""
    )
    commands = board.run(f"cat {root}/{BUILD_TREE}/compile_commands.json").stdout.replace(root, "")
    arguments = {entry["output"]: entry["command"].split()[1:] for entry in json.loads(commands)}
    return {name: arguments[name] for name in objects.split()}


def require_cold_cache_and_helper_use(lab: Lab, object_count: int) -> None:
    listing = lab["firefly"].run(f"CCACHE_DIR={BUILDS}/ccache ccache --print-stats").stdout
    counts = {name: int(count) for name, count in map(str.split, listing.splitlines())}
    # cmake's probes repeat, so even a cold cache has hits.
    if counts["cache_miss"] < object_count:
        raise InvalidRunError(f"ccache was not cold:\n{listing}")
    served_jobs = re.findall(
        r"Started edgelab-distcc-\w+@", lab["helper"].run("journalctl --output=cat").stdout
    )
    if len(served_jobs) < object_count / 2:
        raise InvalidRunError(f"The helper served {len(served_jobs)} jobs, for {object_count} objects.")
