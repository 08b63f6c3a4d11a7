import re
import subprocess
import sys

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.core.errors import ProvisioningError
from ansible_collections.edgelab.boards.plugins.module_utils.resources.venv.generation import create_venv
from ansible_collections.edgelab.boards.plugins.plugin_utils.python_packages import bytecode, conda
from ansible_collections.edgelab.boards.plugins.plugin_utils.settings.settings import Settings
from ansible_collections.edgelab.boards.plugins.plugin_utils.store.store import Store
from rig.fakes.wheels import make_wheel

from tools.conda import ensure_conda_prefix

CONTROLLER_VERSION = "{}.{}".format(*sys.version_info)


@pytest.fixture(autouse=True)
def empty_user_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(bytecode, "user_cache_path", lambda name: tmp_path / "cache" / name)


@pytest.fixture
def settings(tmp_path):
    return Settings({"boards_store": str(tmp_path / "store")})


def add_wheel(settings, name, files):
    def create_files(directory):
        make_wheel(directory, name, "1", files=files)
        return {}

    entry = Store.from_settings(settings).ensure_entry("wheel", name, create_files)
    return entry.get_reference(next(iter(entry.files)))


def create_compiled_venv(root, python, version, wheels, settings):
    store = Store.from_settings(settings)
    archives = bytecode.ensure_bytecode({"python_version": version, "wheels": wheels}, settings)
    local_wheels = [
        {
            **wheel,
            "path": str(store.get_verified_path(wheel)),
            "bytecode": str(store.get_verified_path(archives[wheel["sha256"]])),
        }
        for wheel in wheels
    ]
    create_venv(str(root), str(root), str(python), version, local_wheels)


def run_python(root, code):
    process = subprocess.run([root / "bin/python", "-IBvc", code], capture_output=True, text=True, check=True)
    return process.stdout.strip(), re.findall(
        rf"code object from '?{root}\S*/(\S+?)'?$", process.stderr, re.MULTILINE
    )


@pytest.mark.parametrize("version", [CONTROLLER_VERSION, "3.6"])
def test_venv_uses_bytecode_compiled_on_the_controller(tmp_path, settings, monkeypatch, version):
    python = (
        sys.executable
        if version == CONTROLLER_VERSION
        else ensure_conda_prefix("python", ["python=3.6"]) / "bin/python"
    )
    monkeypatch.setattr(conda, "install_conda", lambda _, __, root, *___: root.symlink_to(python.parents[1]))
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1")
    files = {
        "demo/__init__.py": f"open({str(tmp_path / 'ran')!r}, 'w').close()".encode(),
        "demo/template.py": b"{% not python %}",
        "demo-1.data/purelib/moved.py": "CHARACTER = '板'".encode(),
    }
    create_compiled_venv(tmp_path / "venv", python, version, [add_wheel(settings, "demo", files)], settings)
    assert not (tmp_path / "ran").exists()
    tag = f"cpython-{version.replace('.', '')}.pyc"
    output = run_python(tmp_path / "venv", "import demo, moved; print(ord(moved.CHARACTER))")
    assert output == (str(ord("板")), [f"__init__.{tag}", f"moved.{tag}"])


def test_file_overwritten_by_later_wheel_has_no_stale_bytecode(tmp_path, settings):
    first = add_wheel(settings, "first", {"shared.py": b"VALUE = 1"})
    second = add_wheel(settings, "second", {"shared.py": b"VALUE = ("})
    create_compiled_venv(tmp_path / "venv", sys.executable, CONTROLLER_VERSION, [first, second], settings)
    code = "try: import shared\nexcept SyntaxError: print('the second')"
    assert run_python(tmp_path / "venv", code)[0] == "the second"


@pytest.mark.parametrize("offline", [False, True])
def test_bytecode_is_omitted_if_the_python_version_is_unavailable(tmp_path, monkeypatch, offline):
    attempts = []

    def fail_install(*arguments, **_):
        attempts.append(arguments)
        raise ProvisioningError("There is no such Python.")

    monkeypatch.setattr(conda, "install_conda", fail_install)
    settings = Settings({"boards_store": str(tmp_path / "store"), "boards_offline": offline})
    wheels = [add_wheel(settings, name, {f"{name}.py": b""}) for name in ("one", "two")]
    assert bytecode.ensure_bytecode({"python_version": "3.7", "wheels": wheels}, settings) == {}
    assert len(attempts) == (0 if offline else 1)
    assert {entry.kind for entry in Store.from_settings(settings).list_entries()} == {"wheel"}


def test_later_run_reuses_the_python_unless_it_does_not_start(settings, monkeypatch, new_run):
    prefix, roots = ensure_conda_prefix("python", ["python=3.6"]), []

    def install_python(specs, channel, root, *_):
        root.mkdir()
        # The first installation is damaged.
        if roots:
            (root / "bin").symlink_to(prefix / "bin")
        roots.append(root)

    monkeypatch.setattr(conda, "install_conda", install_python)
    archive_counts = []
    for name in ("one", "two", "three"):
        new_run()
        venv = {"python_version": "3.6", "wheels": [add_wheel(settings, name, {f"{name}.py": b""})]}
        archive_counts.append(len(bytecode.ensure_bytecode(venv, settings)))
    assert (archive_counts, len(roots)) == ([0, 1, 1], 2)
