import random
import shutil
import subprocess
import time

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.builds.objects import (
    delete_truncated_files,
    is_truncated,
)

OUTPUT_NAMES = ("a.o", "liba.a", "liba.so.1", "program")


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("outputs")
    (directory / "a.cc").write_text("int b(); int main() { return b(); }")
    (directory / "b.cc").write_text("int b() { return 0; }")
    script = (
        "g++ -g -fPIC -c a.cc b.cc; ar rcs liba.a a.o b.o; ar rcT thin.a a.o; g++ -shared -o liba.so.1 b.o"
    )
    subprocess.run(["sh", "-ec", f"{script}; g++ -s -o program a.o b.o"], cwd=directory, check=True)
    return directory


def test_complete_outputs_are_kept(output_directory):
    assert delete_truncated_files(str(output_directory)) == []


@pytest.mark.parametrize("name", OUTPUT_NAMES)
def test_truncation_is_detected_at_any_length(output_directory, tmp_path, name):
    complete, truncated = (
        (output_directory / name).read_bytes(),
        shutil.copy(output_directory / name, tmp_path / name),
    )
    # An archive without members is complete.
    lengths = {*range(70), len(complete) - 2, *random.Random(name).sample(range(len(complete) - 1), 300)} - {
        8
    }
    lengths |= {complete.rindex(b"b.o/")} if name == "liba.a" else set()
    for length in lengths:
        truncated.write_bytes(complete[:length])
        assert is_truncated(str(truncated)), length


@pytest.mark.parametrize("name", OUTPUT_NAMES)
def test_zero_filled_output_is_detected(output_directory, tmp_path, name):
    complete, zeroed = (
        (output_directory / name).read_bytes(),
        shutil.copy(output_directory / name, tmp_path / name),
    )
    for kept_bytes in (0, 512):
        zeroed.write_bytes(complete[:kept_bytes].ljust(len(complete), b"\0"))
        assert is_truncated(str(zeroed)), kept_bytes


def test_stamp_files_scripts_and_source_files_are_kept(tmp_path):
    for name, mode in (("configure-stamp", 0o644), ("__init__.py", 0o755)):
        (tmp_path / name).touch(mode)
    (tmp_path / "libc.so").write_text("GROUP ( libc.so.6 )")
    assert delete_truncated_files(str(tmp_path)) == []
    (tmp_path / "test-data.o").write_bytes(b"\x7fELF")
    assert delete_truncated_files(str(tmp_path), (time.time() - 600, time.time() + 1)) == []
    assert delete_truncated_files(str(tmp_path)) == [str(tmp_path / "test-data.o")]


def test_is_truncated_accepts_random_content(output_directory, tmp_path):
    rng, path = random.Random(1), tmp_path / "a.o"
    for _ in range(1000):
        content = bytearray((output_directory / rng.choice(OUTPUT_NAMES)).read_bytes())
        for _ in range(8):
            content[rng.randrange(4, 100)] = rng.randrange(256)
        path.write_bytes(content)
        assert is_truncated(str(path)) in (True, False)
