"""Creates the development environment, then runs a program in it. Starts on the system's Python, 3.10 or later."""

import os
import subprocess
import sys
from pathlib import Path

from tools.cache import CACHE, CHECKOUT, compute_cache_key, ensure_cached_directory, ensure_collections_path
from tools.conda import ensure_conda_prefix
from tools.pypi import create_venv

INSTALLERS = ("py-rattler>=0.30.2", "uv")
MODULES = {"rig": "rig", "task": "tools.tasks"}


def ensure_installers() -> Path:
    def install_installers(directory: Path) -> None:
        print(f"Installing Python tools in {CACHE}.", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", directory], check=True)
        subprocess.run([directory / "bin/python", "-m", "pip", "install", "--quiet", *INSTALLERS], check=True)

    return ensure_cached_directory(
        "installers", compute_cache_key(INSTALLERS, sys.version), install_installers
    )


def ensure_environment() -> Path:
    """Return the bin directory of the development environment, which uses conda-forge's Python."""
    python = (CHECKOUT / ".python-version").read_text().strip()
    requirements = CHECKOUT / "tools/requirements.txt"

    def install_tools(directory: Path) -> None:
        interpreter = ensure_conda_prefix("python", [f"python={python}"]) / "bin/python"
        create_venv(directory, interpreter, ["-r", str(requirements)])

    key = compute_cache_key(requirements, CHECKOUT / "requirements.txt")
    return ensure_cached_directory(f"environment-{python}", key, install_tools) / "bin"


def main(program: str = "task", *arguments: str) -> None:
    installers_venv = ensure_installers()
    if Path(sys.prefix) != installers_venv:
        python = str(installers_venv / "bin/python")
        os.execv(python, [python, "-m", "tools.environments", *sys.argv[1:]])
    bin_directory = ensure_environment()
    # Every playbook would compile the collection again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.update(
        PATH=f"{bin_directory}:{os.environ['PATH']}",
        ANSIBLE_COLLECTIONS_PATH=str(ensure_collections_path()),
        # An import in ansible-core would print this at every start.
        PYTHONWARNINGS="ignore:DSA is deprecated",
    )
    command = [str(bin_directory / "python"), "-m", MODULES[program]] if program in MODULES else [program]
    os.execvp(command[0], [*command, *arguments])


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (subprocess.CalledProcessError, FileNotFoundError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
