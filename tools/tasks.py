"""The Makefile's targets."""

import argparse
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rig.engine import DATA, RUNTIME, use_engine
from rig.lab import Lab
from rig.shell import AS_ROOT, RigError

from tools import machine
from tools.cache import CACHE, CHECKOUT
from tools.phases import Phases, install_interrupt_handler, start_process

RIG = (sys.executable, "-m", "rig")
GALAXY = (sys.executable, "-m", "tools.galaxy")
DEMO_REPORTS = CHECKOUT / "build/demo"
SCENARIOS = Path("molecule")
LONG_TESTS = Path("tests/prove")
# Started first, so that none of them is still running alone at the end.
SLOW_SCENARIOS = (
    "build",
    "default",
    "faults",
    "lab",
    "models",
    "requirements",
    "shared_venv",
    "students",
    "tvm",
)


@contextmanager
def prepare_rig() -> Iterator[None]:
    """Start the engine in this process, where sudo can still prompt for a password."""
    print(machine.RIG_NOTICE, flush=True)
    machine.keep_sudo_authenticated()
    machine.install_missing_packages(machine.RIG_PACKAGES | machine.COMPILER_PACKAGES)
    with use_engine():
        yield


def run_linters(phases: Phases) -> None:
    phases.run("ruff check", ["ruff", "check"])
    phases.run("ruff format", ["ruff", "format", "--check"])
    phases.run("mypy", ["mypy"])
    phases.run("import-linter", ["lint-imports", "--no-cache"])
    phases.run("ansible-lint", ["ansible-lint"])
    phases.run("galaxy-importer", [*GALAXY, "import"])
    phases.run("ansible-test sanity", [*GALAXY, "sanity"])
    phases.run("antsibull-docs lint", [*GALAXY, "lint-docs"])


def run_unit_tests(phases: Phases) -> None:
    machine.install_missing_packages(machine.COMPILER_PACKAGES)
    phases.run("unit tests", ["pytest", "--quiet", "--numprocesses=auto", "tests/unit"])


def run_scenarios(phases: Phases, names: list[str]) -> None:
    # Without MOLECULE_GLOB, Molecule advises moving the directory.
    env = {**os.environ, "MOLECULE_GLOB": f"{SCENARIOS}/*/molecule.yml"}
    commands = {
        f"scenario {name}": ["molecule", "test", "--no-command-borders", "-s", name]
        for name in sorted(names, key=lambda name: name not in SLOW_SCENARIOS)
    }
    try:
        if len(commands) == 1:
            phases.run(*commands.popitem(), env)
        else:
            # A scenario spends much of its time waiting for a board.
            phases.run_in_parallel(commands, env, max_processes=(os.cpu_count() or 1) + 1)
    finally:
        for name in names:
            Lab(SCENARIOS / name).down()


def run_tests(phases: Phases) -> None:
    available = sorted(path.parent.name for path in SCENARIOS.glob("*/molecule.yml"))
    selected = os.environ.get("SCENARIO")
    if selected and selected not in available:
        raise RigError(f"There is no scenario {selected}. Choose one of: {', '.join(available)}.")
    names = [selected] if selected else available
    for name in names:
        # Molecule would report success.
        if not any((SCENARIOS / name / "tests").rglob("test_*.py")):
            raise RigError(f"The scenario {name} checks nothing. Add {SCENARIOS / name}/tests/test_*.py.")
    with prepare_rig(), start_process([*RIG, "images", *(SCENARIOS / name for name in names)]) as images:
        if not selected:
            run_linters(phases)
            run_unit_tests(phases)
        if phases.wait_for_process("waiting for images", images):
            run_scenarios(phases, names)


def select_long_tests(directory: Path, only: str) -> list[Path]:
    """Return the test files in `directory` that `only` names, with commas between; all if it is empty.

    A name stands for test_NAME.py, and for every test file in the subdirectory NAME.
    """
    paths_by_name: dict[str, list[Path]] = {}
    for path in sorted(directory.rglob("test_*.py")):
        name = (
            path.stem.removeprefix("test_")
            if path.parent == directory
            else path.relative_to(directory).parts[0]
        )
        paths_by_name.setdefault(name, []).append(path)
    names = dict.fromkeys(only.replace(",", " ").split() or paths_by_name)
    if unknown := [name for name in names if name not in paths_by_name]:
        raise RigError(
            f"There is no long check {unknown[0]}. Choose from: {', '.join(sorted(paths_by_name))}."
        )
    return [path for name in names for path in paths_by_name[name]]


def run_long_tests(phases: Phases) -> None:
    paths = select_long_tests(LONG_TESTS, os.environ.get("ONLY", ""))
    with prepare_rig():
        phases.run("long checks", ["pytest", "--verbose", "--durations=0", *paths])


def run_benchmarks(phases: Phases) -> None:
    with prepare_rig():
        phases.run("benchmarks", [sys.executable, "-m", "benchmarks"])


def build_site(phases: Phases) -> None:
    phases.run("reference site", [*GALAXY, "site"])


def run_demo(phases: Phases) -> None:
    # The inventory's file identifies a lab separate from the scenario's, so a kept demo outlives `make test`.
    inventory = SCENARIOS / "default/inventory/hosts.yml"
    lab, keep = Lab(inventory), os.environ.get("KEEP") == "1"
    with prepare_rig():
        try:
            if phases.run("boot three arm64 boards", [*RIG, "up", inventory]):
                # The default report directory is inside the lab's, which `lab.down` deletes.
                site = lab.create_playbook_command(extra_vars={"boards_report_dir": DEMO_REPORTS})
                phases.run("edgelab.boards.site", site.arguments, site.environment)
        finally:
            if keep and lab.directory.exists():
                print(f"\nThe boards are still up. Log in with `tools/dev rig ssh {inventory} nano`,")
                print(f"and remove them with `tools/dev rig down {inventory}`.")
            else:
                lab.down()


def remove_labs_and_caches(phases: Phases) -> None:
    print(f"Removing every lab, {DATA} and {CACHE}. Packages that apt installed stay.", flush=True)
    machine.keep_sudo_authenticated()
    if DATA.exists() and not phases.run("remove labs", [*RIG, "down-all"]):
        return
    if RUNTIME.exists():
        raise RigError("Another run is using the simulated boards. Try again when it has ended.")
    phases.run("remove caches", [*AS_ROOT, "rm", "-rf", "--one-file-system", DATA, CACHE])


TASKS = {
    "demo": run_demo,
    "test": run_tests,
    "lint": run_linters,
    "unit": run_unit_tests,
    "prove": run_long_tests,
    "bench": run_benchmarks,
    "site": build_site,
    "clean": remove_labs_and_caches,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev task", description=__doc__)
    parser.add_argument("task", choices=TASKS)
    task, phases = TASKS[parser.parse_args().task], Phases()
    os.chdir(CHECKOUT)
    install_interrupt_handler()
    task(phases)
    print(f"\n{phases.format_summary()}")
    return 0 if phases.passed else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (RigError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)
