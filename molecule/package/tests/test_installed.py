"""Each controller has only what the README installs: a venv, ansible-core, the collection and its libraries."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile

import pytest
import yaml
from rig.playbook import PlaybookCommand

from tools.cache import CHECKOUT
from tools.galaxy import get_program

SHIPPED_PATHS = {"docs", "inventory", "meta", "playbooks", "plugins", "roles", "COPYING", "requirements.txt"}
SHIPPED_PATHS |= {"FILES.json", "MANIFEST.json", "tests"}
DEVELOPMENT_ARTIFACTS = [
    ".ansible/x",
    ".mypy_cache/x",
    ".pytest_cache/x",
    ".ruff_cache/x",
    "benchmarks/out/x",
    "build/site/x",
]
DEVELOPMENT_ARTIFACTS += ["plugins/action/__pycache__/x.pyc", "edgelab-boards-0.0.1.tar.gz"]
CUSTOM_PLAYBOOK = "- {hosts: all, gather_facts: false, roles: [edgelab.boards.swap]}"
# An old release has few dependencies.
STACK_VARIABLES = {"boards_stacks": "onnxruntime", "ort_build_version": "1.9.0", "swap_size": "16M"}


class Controller:
    def __init__(self, directory, lab, board):
        self.directory, self.lab, self.board = directory, lab, board
        self.collection = directory / "collections/ansible_collections/edgelab/boards"
        inherited_environment = {
            name: value for name, value in os.environ.items() if not name.startswith(("ANSIBLE_", "PYTHON"))
        }
        self.environment = {
            **inherited_environment,
            "PATH": f"{directory}/venv/bin:{os.defpath}",
            "ANSIBLE_COLLECTIONS_PATH": str(directory / "collections"),
            # Python then compiles only the modules that are imported.
            "PIP_COMPILE": "false",
        }

    def run_command(self, *command):
        return subprocess.check_output(command, cwd=self.directory, env=self.environment, input="", text=True)

    def run_playbook(self, name):
        default_command = self.lab.create_playbook_command(
            name, limit=self.board, store=self.directory / "store", extra_vars=STACK_VARIABLES
        )
        return PlaybookCommand(["ansible-playbook", *default_command.arguments[1:]], self.environment).run(
            timeout=900
        )


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A copy of the working tree as a separate repository, with DEVELOPMENT_ARTIFACTS added."""
    directory = tmp_path_factory.mktemp("clone") / "boards"
    shutil.copytree(CHECKOUT, directory, ignore=shutil.ignore_patterns(".git", ".*_cache", ".ansible", "out"))
    for name in DEVELOPMENT_ARTIFACTS:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()
    git = ["git", "-C", directory, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in ("init --quiet", "add .", "commit --quiet --no-gpg-sign --message=All"):
        subprocess.run([*git, *command.split()], check=True)
    return directory


@pytest.fixture(scope="module")
def tarball(clone):
    subprocess.check_output(["ansible-galaxy", "collection", "build", clone], cwd=clone.parent, input=b"")
    return next(clone.parent.glob("*.tar.gz"))


@pytest.fixture(scope="module", params=["tarball", "git"])
def controller(request, lab, clone, tarball, tmp_path_factory):
    source = tarball if request.param == "tarball" else f"git+file://{clone}"
    new_controller = Controller(tmp_path_factory.mktemp("my controller"), lab, request.param)
    new_controller.run_command(sys.executable, "-m", "venv", "venv")
    new_controller.run_command("pip", "install", "--quiet", "ansible-core")
    new_controller.run_command("ansible-galaxy", "collection", "install", source)
    (new_controller.directory / "custom.yml").write_text(CUSTOM_PLAYBOOK)
    playbooks = ("edgelab.boards.site", "edgelab.boards.store", new_controller.directory / "custom.yml")
    new_controller.runs_without_libraries = [new_controller.run_playbook(name) for name in playbooks]
    return new_controller


def test_tarball_contains_only_shipped_files(tarball):
    with tarfile.open(tarball) as tar:
        names = tar.getnames()
    assert {name.partition("/")[0] for name in names if not name.endswith(".md")} == SHIPPED_PATHS
    assert {name.split("/")[1] for name in names if name.startswith("tests/")} == {"sanity"}
    assert [name for name in names if "__pycache__" in name or name.endswith(".pyc")] == []


def test_every_entry_point_reports_library_install_command(controller):
    for run in controller.runs_without_libraries:
        assert run.rc != 0
        assert "The controller is missing the Python libraries filelock" in run.output
        assert (
            f" -m pip install -r {shlex.quote(str(controller.collection / 'requirements.txt'))}" in run.output
        )
        assert "Traceback" not in run.output


def test_every_module_role_and_filter_is_documented(controller):
    plugins = controller.collection / "plugins"
    paths_by_kind = {
        "module": plugins.glob("modules/*.py"),
        "role": controller.collection.glob("roles/*"),
        "filter": plugins.glob("filter/*.yml"),
        "lookup": plugins.glob("lookup/*.py"),
    }
    for kind, paths in paths_by_kind.items():
        names = sorted(f"edgelab.boards.{path.stem}" for path in paths)
        listed = json.loads(
            controller.run_command("ansible-doc", f"--type={kind}", "--list", "--json", "edgelab.boards")
        )
        assert sorted(listed) == names
        pages = controller.run_command("ansible-doc", f"--type={kind}", *names).lower()
        assert [name for name in names if not re.search(rf"(?m)^> .*{name}(?![a-z_])", pages)] == []


def test_ansible_builder_finds_requirements(controller):
    output = controller.run_command(get_program("ansible-builder"), "introspect", "collections")
    requirements = yaml.safe_load(re.sub(r"  # from collection [\w.]+", "", output))
    # The image's definition names ansible-core itself.
    expected = re.findall(r"(?m)^(?!ansible-core)\w.*", (CHECKOUT / "requirements.txt").read_text())
    assert requirements["python"] == expected
    assert "openssh-clients [platform:rpm]" in requirements["system"]


def test_site_provisions_board_after_library_install_command(controller, ssh):
    command = re.search(r"Run: (.*)", controller.runs_without_libraries[0].output).group(1)
    controller.run_command(*shlex.split(command))
    run = controller.run_playbook("edgelab.boards.site")
    assert run.rc == 0
    assert re.search(r"onnxruntime 1\.9\.0 .* CPU +\d{4}-", run.output)
    version = "/opt/edgelab/venv/bin/python -c 'import onnxruntime; print(onnxruntime.__version__)'"
    assert ssh(controller.board, "student").check_output(version) == "1.9.0"
