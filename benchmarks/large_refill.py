"""A new board's venv of about 1 GB: `site` against rsync of the wheels, followed by uv on the board."""

import shlex
import zipfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.baseline import Comparison
from benchmarks.floors import format_ssh_command, time_refill_floor
from benchmarks.provisioning import LABS, open_comparison, sample_alternately
from benchmarks.timing import FLOOR, InvalidRunError, Samples, time_command
from plugins.module_utils.core import paths
from tools.pypi import download_wheel

PYTHON = f"{paths.VENV}/bin/python"
# Like the collection, it ends with the files on the disk.
UV_SCRIPT = (
    f"./uv venv --offline --python {paths.SYSTEM_PYTHON} {paths.VENV} && ./uv pip install --python {PYTHON} "
    "--compile-bytecode --offline --no-index --no-deps --find-links wheels -r wheels/requirements.txt && sync"
)


def _time_uv(comparison: Comparison) -> float:
    """The board already has rsync and uv, and the login owns the venv, so that neither needs sudo."""
    lab, board = comparison.lab, comparison.lab["uv"]
    board.run(f"apt-get -qq update && apt-get -qq install rsync && install -d -o lab {paths.HOME}")
    wheel = download_wheel("uv", "3.9", f"manylinux2014_{board.run('uname -m').stdout.strip()}")
    with zipfile.ZipFile(wheel) as archive:
        (member,) = (name for name in archive.namelist() if name.endswith("/scripts/uv"))
        program = shlex.quote(archive.extract(member, comparison.directory))
    time_command(["sh", "-c", f"{format_ssh_command(lab, 'uv', 'cat >uv; chmod +x uv; sync')} <{program}"])
    ssh = shlex.join(["ssh", "-F", str(lab.access.ssh_config)])
    rsync = shlex.join(["rsync", "-a", "-e", ssh, str(comparison.directory / "wheels"), "uv:"])
    return time_command(["sh", "-c", f"{rsync} && {format_ssh_command(lab, 'uv', UV_SCRIPT)}"]).seconds


def _check_imports(comparison: Comparison, side: str) -> None:
    """Require that a student imports each requested package from its bytecode."""
    modules = comparison.variables["python_env_packages"]
    script = f"{PYTHON} -v -c 'import {', '.join(modules)}' 2>&1 | grep 'code object from .\\?{paths.HOME}'"
    loaded = (
        comparison.lab[side].run(shlex.join(["runuser", "-u", "student", "--", "sh", "-c", script])).stdout
    )
    if missing := [name for name in modules if f"/{name}/__pycache__/__init__." not in loaded]:
        raise InvalidRunError(f"{side} did not install {', '.join(missing)} with bytecode.")


def measure_sides(sides: Sequence[str], inventory: Path = LABS / "large.yml") -> Samples:
    with open_comparison(inventory, "collection") as comparison:
        lab = comparison.lab
        print(f"  The venv has {lab['collection'].run(f'du -sm {paths.VENV}/').stdout.split()[0]} MB.")

        def time_refill(side: str) -> float:
            lab.recreate(side)
            seconds = _time_uv(comparison) if side == "uv" else comparison.time_side(side, [side]).seconds
            _check_imports(comparison, side)
            return seconds

        # Compiling the bytecode takes an emulated board minutes.
        samples = sample_alternately(sides, time_refill, round_count=1)
        return {**samples, FLOOR: [time_refill_floor(lab, ["collection"])]}
