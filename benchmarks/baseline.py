"""The sides of the provisioning rows: `site`, and a pyinfra deploy and a playbook with the same end state."""

import json
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

import yaml
from packaging.utils import parse_wheel_filename
from rig.lab import Lab
from rig.playbook import PlaybookRun

from benchmarks.timing import InvalidRunError, Timing, time_command
from plugins.module_utils.core import paths
from plugins.module_utils.core.types import JsonObject
from plugins.module_utils.resources import login
from plugins.module_utils.resources.jetson.clocks import UNIT_TEXT
from plugins.module_utils.resources.venv.launchers import render_launchers
from tools.cache import CHECKOUT
from tools.pypi import ensure_venv

PYINFRA = "pyinfra==3.10.*"
HERE = Path(__file__).parent
# What the shipped inventory advises, for every side.
ANSIBLE_ENVIRONMENT = {"ANSIBLE_CONFIG": str(CHECKOUT / "inventory/ansible.cfg")}
END_STATE_TESTS = HERE / "test_end_state.py"


@dataclass(frozen=True)
class Comparison:
    lab: Lab
    # Contains the store and the baseline's files.
    directory: Path

    @cached_property
    def variables(self) -> JsonObject:
        """The variables of the lab's inventory, which are the same for every board."""
        return yaml.safe_load(self.lab.inventory.read_bytes())["boards"]["vars"]

    def time_side(self, side: str, boards: Sequence[str], must_be_converged: bool = False) -> Timing:
        """Time one command of `side` on `boards`, including its connection setup."""
        timing, is_changed = (
            self._time_pyinfra(boards) if side == "pyinfra" else self._time_playbook(side, boards)
        )
        if set(is_changed) != set(boards):
            raise InvalidRunError(f"{side} did not reach every board:\n{timing.output[-6000:]}")
        if must_be_converged and any(is_changed.values()):
            raise InvalidRunError(f"{side} changed a converged board:\n{timing.output[-6000:]}")
        return timing

    def time_converged(self, side: str, boards: Sequence[str]) -> float:
        return self.time_side(side, boards, must_be_converged=True).seconds

    def _time_pyinfra(self, boards: Sequence[str]) -> tuple[Timing, dict[str, bool]]:
        """Return the timing, and whether each board was changed."""
        data = {
            **self.variables,
            **self._get_baseline_variables(),
            "ssh_config_file": self.lab.access.ssh_config,
            "ssh_known_hosts_file": self.lab.access.known_hosts,
            "_sudo": True,
            "_sudo_password": self.lab.access.password,
        }
        inventory = self.directory / "inventory.py"
        inventory.write_text(f"boards = {(list(boards), json.loads(json.dumps(data, default=str)))!r}")
        program = ensure_venv("pyinfra", PYINFRA) / "bin/pyinfra"
        # --yes omits the pass that predicts the changes, and so gathers each fact once.
        timing = time_command([program, "--yes", "--json", inventory, HERE / "pyinfra_deploy.py"])
        report, _ = json.JSONDecoder().raw_decode(timing.output, timing.output.index('{"plan"'))
        operations = report["results"]["operations"]
        unchanged, changed = (
            [*operation[key] for operation in operations] for key in ("no_change", "success")
        )
        return timing, dict.fromkeys(unchanged, False) | dict.fromkeys(changed, True)

    def _time_playbook(self, side: str, boards: Sequence[str]) -> tuple[Timing, dict[str, bool]]:
        environment = {
            **ANSIBLE_ENVIRONMENT,
            "ANSIBLE_SSH_CONTROL_PATH_DIR": str(self.directory / "connections"),
        }
        playbook: str | Path = "edgelab.boards.site"
        variables: dict[str, object] = {"boards_store": self.directory / "store"}
        if side == "mitogen":
            playbook, variables = HERE / "baseline.yml", self._get_baseline_variables()
            environment.update(_get_mitogen_environment())
        command = self.lab.create_playbook_command(
            playbook, limit=",".join(boards), extra_vars=variables, env=environment
        )
        try:
            timing = time_command(command.arguments, command.environment)
        finally:
            close_connections(self.directory / "connections")
        recap = PlaybookRun(0, timing.output).recap
        return timing, {board: counts["changed"] > 0 for board, counts in recap.items()}

    def check_end_state(self, board: str) -> None:
        self.lab.restart(board)
        address, config = self.lab[board].address, self.lab.access.ssh_config
        options = [f"--hosts=ssh://student@{address}?controlpersist=0", f"--ssh-config={config}"]
        options += [] if self.variables["swap_size"] else ["-k", "not swap"]
        time_command([sys.executable, "-m", "pytest", "--quiet", *options, END_STATE_TESTS])

    def prepare_baseline_files(self) -> None:
        """Copy the wheels that `site` has stored, and write the file contents that `site` would."""
        wheels, files = self.directory / "wheels", self.directory / "files"
        wheels.mkdir()
        files.mkdir()
        board_entry = self._board_entry
        for key in board_entry["current"]["python_env"]:
            for wheel in self.directory.glob(f"store/entries/{key}/*.whl"):
                shutil.copy(wheel, wheels)
        (wheels / "requirements.txt").write_text("\n".join(self._list_requirements()))
        limits = login.render_limits_file(4096, hard_limit=4096)
        (launcher,) = render_launchers(paths.SYSTEM_PYTHON, board_entry["facts"]["python"]).values()
        assert limits and launcher
        texts = {
            "limits": limits.content,
            "profile": login.PROFILE_TEXT,
            "loader": f"{login.FILE_HEADER}{paths.CUDA}/lib64\n",
            "clocks": UNIT_TEXT,
            "launcher": launcher.content,
            "smoke_test": (
                CHECKOUT / "plugins/plugin_utils/stacks/onnxruntime/on_board/smoke_test.py"
            ).read_text(),
        }
        for name, text in texts.items():
            (files / name).write_text(text)

    @cached_property
    def _board_entry(self) -> JsonObject:
        return json.loads(next(self.directory.glob("store/boards/*.json")).read_text())

    def _list_requirements(self) -> list[str]:
        wheels = [parse_wheel_filename(path.name) for path in self.directory.glob("wheels/*.whl")]
        return sorted(f"{name}=={version}" for name, version, _, _ in wheels)

    def _get_baseline_variables(self) -> dict[str, object]:
        return {
            "ansible_python_interpreter": paths.SYSTEM_PYTHON,
            "baseline_files": self.directory / "files",
            "baseline_path": login.DEFAULT_PATH,
            "baseline_wheels": self.directory / "wheels",
            "baseline_requirements": self._list_requirements(),
            "baseline_python": self._board_entry["facts"]["python"],
        }


def _get_mitogen_environment() -> dict[str, str]:
    package = find_spec("ansible_mitogen")
    assert package and package.origin
    strategies = Path(package.origin).parent / "plugins/strategy"
    return {"ANSIBLE_STRATEGY_PLUGINS": str(strategies), "ANSIBLE_STRATEGY": "mitogen_linear"}


def close_connections(socket_directory: Path) -> None:
    for socket in socket_directory.glob("*"):
        time_command(["ssh", "-O", "exit", "-S", socket, "board"])
