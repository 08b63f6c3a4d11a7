import os
import re
import subprocess
import tarfile

import pytest
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks import sdists
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.onnx_tensorrt import dependencies
from rig.fakes.tensorrt_tarballs import make_tarball

from tools.pypi import ensure_venv

BUILD_REQUIREMENTS = (dependencies.CMAKE_PIN, *sdists.PACKAGING_TOOLS)


@pytest.fixture(scope="session")
def tarball(tmp_path_factory):
    """Return a function that creates each fake tarball once, beside its unpacked tree."""
    cache = {}

    def ensure_tarball(version, cuda):
        if (version, cuda) not in cache:
            cache[version, cuda] = make_tarball(tmp_path_factory.mktemp("tarball"), version, cuda)
        return cache[version, cuda]

    return ensure_tarball


class BuildHarness:
    """Runs a recipe's steps as a builder does, in a local `directory`."""

    def __init__(self, directory, tools):
        self.directory, self.python = directory, tools / "bin/python"
        (directory / "cuda/include").mkdir(parents=True)
        (directory / "cuda/include/cuda_runtime_api.h").touch()
        subdirectories = {"CUDA_HOME": "cuda", "NEEDS": "needs", "OUT": "out", "DESTDIR": "staging"}
        self.environment = {
            **{name: str(directory / subdirectory) for name, subdirectory in subdirectories.items()},
            "PATH": f"{tools}/bin:{os.defpath}",
            "PYTHON": str(self.python),
            "PREFIX": "/prefix",
            "JOBS": "2",
        }

    def use_tensorrt(self, tarball):
        (root,) = filter(os.path.isdir, tarball.parent.iterdir())
        self.environment.update(TENSORRT_ROOT=str(root), LD_LIBRARY_PATH=str(root / "lib"))
        return root

    def run_build(self, build, edit=lambda script: script):
        """Run `build`, and return its error or an empty string. `edit` may remove a fix from each script."""
        sources = self.directory / f"sources-{build.part}"
        for source in build.sources:
            with tarfile.open(source.file) as archive:
                archive.extractall(self.directory / "unpacked", filter="data")
            (top_directory,) = (self.directory / "unpacked").iterdir()
            (sources / source.destination).parent.mkdir(parents=True, exist_ok=True)
            top_directory.rename(sources / source.destination)
        for step in build.steps:
            status, output = self.run_command(
                "bash", "-euo", "pipefail", "-c", edit(step.script), cwd=sources
            )
            if status:
                return output
            for pattern, cause, _ in step.output_checks:
                if not re.search(pattern, output, re.MULTILINE):
                    return cause
        return ""

    def run_command(self, *command, cwd=None, **variables):
        environment = {**self.environment, **variables}
        result = subprocess.run(
            command, cwd=cwd, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        return result.returncode, result.stdout


@pytest.fixture(scope="session")
def build_tools():
    return ensure_venv("build-tools", *BUILD_REQUIREMENTS)


@pytest.fixture
def harness(tmp_path, build_tools):
    return BuildHarness(tmp_path, build_tools)
