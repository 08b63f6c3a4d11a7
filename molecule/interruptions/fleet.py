"""A lab with a student's file on each board, and a tiny package, `lesson`, that has a new version for each run."""

import base64
import collections
import contextlib
import functools
import json
import subprocess
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import yaml
from rig.fakes.wheels import make_wheel
from rig.lab import Lab
from rig.servers import serve_in_background
from rig.shell import run_in_parallel

from plugins.module_utils.operations.dispatch import converge_resource, import_object
from plugins.plugin_utils.board.transport import get_import_name
from tools.cache import CHECKOUT

ON_BOARD = Path(__file__).with_name("on_board")
# Prints the version of `lesson` in the shared venv, if all its modules have the same one.
VERSION_PROBE = """
[ -L /opt/edgelab/venv ] || { echo none; exit; }
/opt/edgelab/venv/bin/python -c '
import os, lesson.first, lesson.last
if os.path.exists("/etc/nv_tegra_release"): import tensorrt
assert lesson.first.VERSION == lesson.last.VERSION
print(lesson.last.VERSION)'
"""


class Point(NamedTuple):
    """An injection point: the `count`th execution of the call site `site`, which is about to change `path`."""

    site: str
    count: int
    path: str
    # The innermost resource module on the call stack, such as "resources.swap". It may be empty.
    resource_module: str

    @property
    def target(self):
        return f"{self.site} #{self.count}"


class CapturedRun(NamedTuple):
    """What one board received and executed in a run without a fault."""

    # By record name.
    desired_states: dict[str, dict]
    points: list[Point]


def parse_trace(trace):
    counts, points = collections.Counter(), []
    for site, path, resource_module in (line.split("\t") for line in trace.splitlines()):
        counts[site] += 1
        points.append(Point(site, counts[site], path, resource_module))
    return points


class _IndexHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


class Fleet:
    def __init__(self, lab: Lab, directory, index_url):
        self.lab, self.directory, self.index_url = lab, directory, index_url
        self.board_names = list(lab.boards)
        self.store, self.local_temp_directory = directory / "disk/store", directory / "temporary"
        self.version = 0
        # For each call of `capture_run`, a CapturedRun by board name.
        self.captured_runs = []
        # For each kind of fault, the number of injections that fired and passed every check.
        self.passed_injections = collections.Counter()
        self.boot_count = 0

    def prepare_boards(self):
        options = ["--owner=0", "--group=0", "--exclude=__pycache__", "--transform=s/^plugins/product/"]
        members = ["-C", ON_BOARD, ".", "-C", CHECKOUT, "plugins/module_utils"]
        archive = base64.b64encode(subprocess.check_output(["tar", "-c", *options, *members])).decode()
        script = "mkdir -p /srv/faults && base64 -d | tar -x -C /srv/faults && sh /srv/faults/set-up"
        run_in_parallel(lambda name: self.lab[name].run(script, stdin=archive), self.board_names)
        for project in ("pip", "numpy"):
            make_wheel(self.directory / "index" / project, project, "1.0")

    def publish_next_version(self, **extra_vars):
        """Add a version of `lesson` to the index. Return `extra_vars`, plus those that change the venv and swap."""
        self.version += 1
        source = f"VERSION = {self.version}\n".encode()
        files = {f"lesson/{name}.py": source for name in ("__init__", "first", "last")}
        make_wheel(self.directory / "index/lesson", "lesson", str(self.version), files=files)
        swap_size = f"{8 + self.version % 4}M"
        return {"python_env_packages": f"lesson=={self.version}", "swap_size": swap_size, **extra_vars}

    def create_site_command(self, extra_vars):
        jetson_vars = {"boards_stacks": "tensorrt"}
        hosts = {name: jetson_vars if self.lab[name].spec.kind == "nano" else {} for name in self.board_names}
        group_vars = {
            "ansible_python_interpreter": "/srv/faults/python",
            "boards_device": "cpu",
            "boards_pypi_index": self.index_url,
            "boards_lock_timeout": 5,
        }
        inventory = self.directory / "hosts.yml"
        inventory.write_text(yaml.safe_dump({"boards": {"hosts": hosts, "vars": group_vars}}))
        environment = {
            "ANSIBLE_LOCAL_TEMP": str(self.local_temp_directory),
            # One fork for each board, so that a paused board blocks no other.
            "ANSIBLE_FORKS": str(len(self.board_names)),
        }
        return self.lab.create_playbook_command(
            extra_vars=extra_vars, store=self.store, inventory=inventory, env=environment
        )

    def run_site(self, extra_vars):
        return self.create_site_command(extra_vars).run(timeout=900)

    def run_on_all_boards(self, script):
        run_in_parallel(lambda name: self.lab[name].run(script), self.board_names)

    def write_file(self, board_name, path, content):
        self.lab[board_name].run(f"base64 -d >{path}", stdin=base64.b64encode(content).decode())

    def set_breakpoint(self, board_name, point):
        script = "rm -rf /run/faults; mkdir /run/faults; cd /run/faults; : >trace; cat >target"
        self.lab[board_name].run(script, stdin=point.target)

    def capture_run(self, extra_vars):
        """Run `site` without a fault, and append the result to `captured_runs`."""
        self.run_on_all_boards(
            "rm -rf /run/faults; mkdir /run/faults; cd /run/faults; touch trace target requests"
        )
        assert self.run_site(extra_vars).rc == 0
        self.captured_runs.append({name: self._read_capture(name) for name in self.board_names})
        self.run_on_all_boards("rm -r /run/faults")

    def _read_capture(self, board_name):
        board, desired_states = self.lab[board_name], {}
        for request in map(json.loads, board.run("cat /run/faults/requests").stdout.splitlines()):
            if request["function"] == get_import_name(converge_resource):
                class_name, desired_state, *_ = request["args"]
                desired_states[import_object(class_name).get_record_name(desired_state)] = desired_state
        return CapturedRun(desired_states, parse_trace(board.run("cat /run/faults/trace").stdout))

    def run_as_student(self, board_name, script=VERSION_PROBE):
        """Check the student's file over a new SSH login, and return the output of `script`."""
        ssh = ["ssh", "-F", self.lab.access.ssh_config, "-o", "BatchMode=yes", f"student@{board_name}"]
        process = subprocess.run(
            [*ssh, f"cat thesis && {{ {script}\n}}"], capture_output=True, text=True, input=""
        )
        assert process.returncode == 0, f"{board_name}: {process.stderr}"
        thesis, _, output = process.stdout.partition("\n")
        assert thesis == "chapter one"
        return output.strip()


@contextlib.contextmanager
def open_fleet(lab, directory):
    handler = functools.partial(_IndexHandler, directory=directory / "index")
    with serve_in_background(ThreadingHTTPServer(("127.0.0.1", 0), handler)) as server:
        fleet = Fleet(lab, directory, f"http://127.0.0.1:{server.server_port}")
        fleet.prepare_boards()
        yield fleet
