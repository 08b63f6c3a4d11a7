"""Runs `ansible-test sanity` with no server but PyPI, and renders its ignore file."""

import os
import subprocess
import sysconfig
from pathlib import Path

from ansible.release import __version__ as CORE_VERSION

from tools.cache import CHECKOUT, compute_cache_key, ensure_cached_directory

PYTHON_VERSION = sysconfig.get_python_version()
IGNORE_PATH = CHECKOUT / f"tests/sanity/ignore-{CORE_VERSION.rpartition('.')[0]}.txt"
_IMPORT_IGNORE = f"import-{PYTHON_VERSION}!skip # needs requirements.txt, which this test does not install"
# ansible-test accepts no patterns, so each of these becomes a line for every file that matches.
IGNORES = [
    ("plugins/action/*.py", _IMPORT_IGNORE),
    ("plugins/lookup/*.py", _IMPORT_IGNORE),
    ("plugins/plugin_utils/**/*.py", _IMPORT_IGNORE),
    ("plugins/action/on_board.py", "action-plugin-docs # meta/runtime.yml routes documented modules to it"),
    ("plugins/module_utils/system/diagnosis/kinds/fetching.py", "replace-urlopen # a pattern for log lines"),
]
# ansible-test installs pip in each of its venvs with a script from its own server, unless its cache has one.
# This script copies the development environment's pip with its bytecode, which takes no download or compilation.
PIP_BOOTSTRAP_PATH = ".ansible/test/cache/get_pip_25_2.py"
PIP_BOOTSTRAP = f"""
import pathlib, shutil, sysconfig
source = pathlib.Path({sysconfig.get_path("purelib")!r})
for path in [source / "pip", *source.glob("pip-*.dist-info")]:
    shutil.copytree(path, pathlib.Path(sysconfig.get_path("purelib"), path.name))
"""


def render_ignore_file() -> str:
    lines = [
        f"{path.relative_to(CHECKOUT)} {entry}\n"
        for pattern, entry in IGNORES
        for path in CHECKOUT.glob(pattern)
    ]
    return "".join(sorted(lines))


def run_sanity_tests(collection: Path) -> None:
    def write_pip_bootstrap(home: Path) -> None:
        (home / PIP_BOOTSTRAP_PATH).parent.mkdir(parents=True)
        (home / PIP_BOOTSTRAP_PATH).write_text(PIP_BOOTSTRAP)

    # A separate HOME keeps that script and the venvs out of the user's ~/.ansible.
    home = ensure_cached_directory("sanity", compute_cache_key(PIP_BOOTSTRAP), write_pip_bootstrap)
    # The pylint test installs dill from an archive on GitHub.
    command = ["ansible-test", "sanity", f"--python={PYTHON_VERSION}", "--skip-test=pylint"]
    subprocess.run(command, cwd=collection, env={**os.environ, "HOME": str(home)}, check=True)
