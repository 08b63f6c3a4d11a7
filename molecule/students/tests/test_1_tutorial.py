"""Runs docs/tutorial.md as it is written. Its board keeps onnxruntime for the tests of the term."""

import base64
import json
import re
import subprocess
import sys
import tarfile
from pathlib import Path
from typing import NamedTuple

import pytest
import yaml

from tools.cache import CHECKOUT

BOARD = "board-01"
EXAMPLE_MODEL = "/opt/edgelab/venv/lib/*/site-packages/onnxruntime/datasets/sigmoid.onnx"
# A code block, with the line before it.
BLOCK_PATTERN = r"(?m)^(.*)\n\n```(\w+)\n([^`]*)```"


class Block(NamedTuple):
    introduction: str
    language: str
    text: str


def parse_steps(page):
    """Return the code blocks of each numbered section."""
    sections = re.split(r"(?m)^(?=## \d)", page)[1:]
    steps = [[Block(*match) for match in re.findall(BLOCK_PATTERN, section)] for section in sections]
    assert sum(map(len, steps)) * 2 == page.count("```")
    return steps


class Tutorial:
    """The reader's home directory. Only the board's address, the key, the store and swap are overridden."""

    def __init__(self, course, home):
        self.course, self.home, self.directory = course, home, home / "lab"
        self.remaining_steps = parse_steps((CHECKOUT / "docs/tutorial.md").read_text())
        self._written_paths = set()
        overrides = home / "overrides.json"
        connection = yaml.safe_load(course.lab.access.inventory.read_text())["all"]
        overrides.write_text(
            json.dumps(
                {
                    "all": {
                        "hosts": {BOARD: connection["hosts"][BOARD] | connection["vars"] | {"swap_size": 0}}
                    }
                }
            )
        )
        self._environment = course.lab.create_playbook_command().environment | {
            "HOME": str(home),
            "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin",
            "ANSIBLE_INVENTORY": f"{self.directory / 'hosts.yml'},{overrides}",
        }

    def run_next_step(self):
        """Return the output of each command, or of each block that runs on the board."""
        outputs = []
        for block in self.remaining_steps.pop(0):
            if block.language != "sh":
                self._write_file(re.search(r"`([^`]+)`:$", block.introduction)[1], block.text)
            elif block.introduction.endswith("on the board:"):
                outputs.append(self.course.log_in(BOARD, "ada", block.text).stdout)
            else:
                outputs += map(self._run_command, block.text.splitlines())
        return outputs

    def _write_file(self, name, text):
        with (self.directory / name).open("a" if name in self._written_paths else "w") as stream:
            stream.write(text)
        self._written_paths.add(name)

    def _run_command(self, command):
        process = subprocess.run(
            ["bash", "-c", command],
            cwd=self.directory if self.directory.exists() else CHECKOUT,
            env=self._environment,
            # Without a terminal, -k and -K read the password from standard input.
            start_new_session=True,
            input=self.course.lab.access.password + "\n",
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=1800,
        )
        print(f"$ {command}\n{process.stdout}")
        assert process.returncode == 0
        return process.stdout


@pytest.fixture
def tutorial(course, tmp_path_factory):
    return Tutorial(course, tmp_path_factory.mktemp("home"))


def test_tutorial_takes_a_flashed_board_through_a_term(lab, course, tutorial):
    board = lab[BOARD]
    board.run("rm /home/lab/.ssh/authorized_keys")
    tutorial.run_next_step()
    (tutorial.directory / "keys").mkdir()
    for name in ("ada", "bo"):
        (tutorial.directory / f"keys/{name}.pub").write_text(course.get_public_key(name))

    (enrollment,) = tutorial.run_next_step()
    assert "Created the accounts ada, bo." in enrollment
    assert course.can_log_in(BOARD, "ada") and course.can_log_in(BOARD, "bo")

    check, provision = tutorial.run_next_step()
    assert " would change " in check and re.search(rf"(?m)^{BOARD} .* changed +onnxruntime", provision)

    (tutorial.directory / "models").mkdir()
    model = base64.b64decode(board.run(f"base64 {EXAMPLE_MODEL}").stdout)
    (tutorial.directory / "models/classifier.onnx").write_bytes(model)
    tutorial.run_next_step()

    (session,) = tutorial.run_next_step()
    assert "CPUExecutionProvider" in session and re.search(r"3, 4, 5", session)
    course.log_in(BOARD, "ada", "echo thesis >thesis")

    (audit,) = tutorial.run_next_step()
    assert "1 of 1 fine, 0 failed." in audit

    tutorial.run_next_step()
    assert tutorial.remaining_steps == []
    assert board.run("ls /home").stdout.split() == ["lab", "student"]
    with tarfile.open(next(tutorial.home.glob(f"student-homes/{BOARD}/ada/*.tar.gz"))) as archive:
        assert archive.extractfile("./thesis").read() == b"thesis\n"
