"""Checks what Galaxy cannot install. Must parse on Python 3.10, and import only what ansible-core requires."""

import shlex
import sys
from importlib import metadata
from pathlib import Path

from ansible.errors import AnsibleError
from packaging.requirements import Requirement

MIN_PYTHON = (3, 15)
REQUIREMENTS_PATH = Path(__file__).resolve().parents[3] / "requirements.txt"


def require_python() -> None:
    if sys.version_info < MIN_PYTHON:
        required, actual = ("{}.{}".format(*version) for version in (MIN_PYTHON, sys.version_info))
        raise AnsibleError(
            f"edgelab.boards requires Python {required} on the controller, but Ansible runs on Python {actual} "
            f"({sys.executable}). Install ansible-core for Python {required} or newer."
        )


def require_libraries(path: Path = REQUIREMENTS_PATH) -> None:
    lines = (line.partition("#")[0].strip() for line in path.read_text().splitlines())
    if missing := ", ".join(line for line in lines if line and not _is_installed(Requirement(line))):
        command = shlex.join([sys.executable, "-m", "pip", "install", "-r", str(path)])
        raise AnsibleError(f"The controller is missing the Python libraries {missing}. Run: {command}")


def _is_installed(requirement: Requirement) -> bool:
    try:
        return requirement.specifier.contains(metadata.version(requirement.name), prereleases=True)
    except metadata.PackageNotFoundError:
        return False
