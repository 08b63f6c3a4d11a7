"""Plans a benchmark as for a board, and runs its jobs in a local Python."""

import json
import os
import shutil
import subprocess

from ansible_collections.edgelab.boards.plugins.module_utils.operations.benchmark.session import (
    WORK_DIRECTORY,
    WORKER_SCRIPT,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.settings.settings import Settings
from ansible_collections.edgelab.boards.plugins.plugin_utils.workflows.benchmark.measurement import (
    read_worker_sources,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.workflows.benchmark.planning import plan_board
from ansible_collections.edgelab.boards.plugins.plugin_utils.workflows.benchmark.request import (
    BenchmarkRequest,
)

from tools.cache import CHECKOUT, compute_cache_key, ensure_cached_directory
from tools.conda import ensure_conda_prefix


def ensure_venv_python(version, *installs):
    """Return the Python of a cached venv. Each of `installs` is a list of arguments for pip."""

    def create_venv(directory):
        base = ensure_conda_prefix("python", [f"python={version}"]) / "bin/python"
        subprocess.run([base, "-m", "venv", directory], check=True)
        pip = [directory / "bin/python", "-m", "pip", "install", "--quiet", "--no-compile", "--prefer-binary"]
        for arguments in (["pip==21.3.1"], *installs):
            subprocess.run([*pip, *arguments], check=True)

    return (
        ensure_cached_directory("benchmark-python", compute_cache_key(version, installs), create_venv)
        / "bin/python"
    )


def create_plan(stacks=("onnxruntime",), tvm=(), lite=(), no_gpu_reason=None, **variables):
    prefixed = {name if "_" in name else f"benchmark_{name}": value for name, value in variables.items()}
    installed = {"tvm": list(tvm), "paddle_lite": list(lite)}
    return plan_board(
        BenchmarkRequest.from_settings(Settings(prefixed)),
        dict.fromkeys(stacks, "1"),
        installed,
        no_gpu_reason,
    )


def install_worker(directory):
    """Write the files that a board receives to `directory`/code."""
    for name, text in read_worker_sources().items():
        path = directory / "code/edgelab_benchmark" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def run_plan(python, directory, planned, prelude=""):
    """Return each job's result by stack and device. `prelude` runs before the worker is imported."""
    install_worker(directory)
    (directory / "tmp").mkdir(exist_ok=True)
    for name, source in planned.files.items():
        (directory / "files" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, directory / "files" / name)
    script = WORKER_SCRIPT.replace(WORK_DIRECTORY, str(directory)).replace("\nfrom ", f"\n{prelude}\nfrom ")
    results = {}
    for row in planned.rows:
        job = json.dumps(row.job).replace(WORK_DIRECTORY, str(directory))
        output = subprocess.check_output(
            [python, "-B", "-c", script, job], cwd=directory, env={**os.environ, "PYTHONPATH": str(CHECKOUT)}
        )
        results[row.stack, row.device] = json.loads(output.splitlines()[-1])
    return results
