"""The controller as the builder of a cross build. It needs no root, and writes only in the user's cache directory."""

import fcntl
import os
import platform
import shutil
import signal
import subprocess
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from ...module_utils.builds.jobs import Jobs
from ...module_utils.core.commands import get_output_tail
from ...module_utils.core.disks import MIB
from ...module_utils.core.errors import ProvisioningError
from ...module_utils.core.files import read_text
from ...module_utils.core.records import compute_digest
from ...module_utils.core.types import FileReference
from ...module_utils.system.build_paths import BuildPaths
from ...module_utils.system.build_types import BuilderSetup, BuildPlan, SubmittedPlan
from ...module_utils.system.facts.system import read_meminfo
from ..board.board import Board
from ..python_packages.conda import CondaTarget, ensure_conda_prefix
from ..settings import parsing
from ..settings.settings import Settings
from ..verification.target import Target
from .budget import BuilderCapabilities, MachineFacts
from .builders import Builder, create_toolchain_setup, get_toolchain_python
from .requests import BuildRequest
from .run_state import Assignment

CONTROLLER = "the controller"
_NETWORK_VARIABLES = ("http_proxy", "https_proxy", "no_proxy", "ssl_cert_file")


def get_work_directory() -> Path:
    return user_cache_path("edgelab-boards")


def _get_trees_directory() -> str:
    return str(get_work_directory() / "trees")


def get_requester_id(host: str, settings: Settings) -> str:
    """Another inventory may have a board of the same name."""
    return compute_digest(
        [host, sorted(map(str, settings.variables.get("ansible_inventory_sources") or []))]
    )[:16]


class BuildProcesses(Jobs):
    """A runner is a detached process, which holds a lock for as long as it lives."""

    def __init__(self) -> None:
        self.directory = self.fallback_directory = str(get_work_directory() / "builds")

    def acquire_lock(self) -> AbstractContextManager[object]:
        os.makedirs(self.directory, mode=0o700, exist_ok=True)
        return FileLock(f"{self.directory}/lock")

    def add_requesters(self, key: str, requesters: Iterable[str]) -> None:
        """Record which boards need the build `key`, so that cancelling for others does not delete it."""
        with self.acquire_lock():
            os.makedirs(f"{self.directory}/{key}", mode=0o700, exist_ok=True)
            for requester in requesters:
                Path(self.directory, key, f"requester-{requester}").touch()

    def list_requesters(self, key: str) -> set[str]:
        return {
            path.name.removeprefix("requester-") for path in Path(self.directory, key).glob("requester-*")
        }

    def delete_requesters(self, key: str, requesters: Iterable[str]) -> None:
        for requester in requesters:
            Path(self.directory, key, f"requester-{requester}").unlink(missing_ok=True)

    def prepare_build(self, plan: BuildPlan, upload_archive: str | None) -> None:
        paths = BuildPaths.from_plan(plan)
        for directory in (paths.run, paths.work):
            os.makedirs(directory, mode=0o700, exist_ok=True)
        Path(self.directory, "queue").touch()

    def launch_runner(self, plan: BuildPlan, command: list[str]) -> None:
        network = {name: value for name, value in os.environ.items() if name.lower() in _NETWORK_VARIABLES}
        with open(f"{plan['control']}/output", "w") as output:
            fcntl.flock(output, fcntl.LOCK_EX)
            runner = subprocess.Popen(
                ["nice", "-n", "19", *command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd="/",
                env={**network, "PATH": os.defpath, "LC_ALL": "C.UTF-8"},
                start_new_session=True,
            )
        Path(plan["control"], "pid").write_text(str(runner.pid))

    def is_alive(self, key: str) -> bool:
        with open(f"{self.directory}/{key}/output", "a") as output:
            try:
                fcntl.flock(output, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def read_output_tail(self, key: str) -> str:
        return get_output_tail(read_text(f"{self.directory}/{key}/output") or "")

    def remove_runner(self, key: str, remaining_plans: list[BuildPlan]) -> None:
        if self.is_alive(key):
            os.kill(int(Path(self.directory, key, "pid").read_text()), signal.SIGTERM)
            with open(f"{self.directory}/{key}/output") as output:
                fcntl.flock(output, fcntl.LOCK_SH)


def get_controller_capabilities(coordinator: BuilderCapabilities) -> BuilderCapabilities | None:
    """Return None if the controller cannot build. `coordinator` is the board that requests the build."""
    if platform.system() != "Linux":
        return None
    machine = MachineFacts(
        arch=platform.machine(),
        kernel=platform.release(),
        soc=None,
        cores=os.process_cpu_count() or 1,
        memory_mb=read_meminfo()["MemTotal"] // MIB,
    )
    capacity, directory = BuildProcesses().get_capacity(str(get_work_directory())), _get_trees_directory()
    return BuilderCapabilities(CONTROLLER, coordinator.host, machine, capacity, directory, coordinator.jobs)


class ControllerBuilder(Builder):
    host = CONTROLLER

    def __init__(self, board: Board) -> None:
        super().__init__(board)
        self.jobs = BuildProcesses()

    def call_method[**P, R](self, method: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return method(*args, **kwargs)
        except OSError as error:
            remedy = f"Check the free space in {get_work_directory()}."
            raise ProvisioningError(f"The controller reports: {error}.", remedy) from None

    def get_python_target(self, request: BuildRequest) -> Target:
        return Target(request.host_arch, get_toolchain_python(request), platform.libc_ver()[1])

    def prepare_host(self, request: BuildRequest, assignment: Assignment) -> BuilderSetup:
        specs = sorted(request.build.host_tools)
        home = get_work_directory() / "toolchains" / compute_digest(specs)[:12]
        channel = self.settings.get("boards_conda_channel", parsing.parse_location)
        target = CondaTarget(platform.machine(), platform.libc_ver()[1], str(home))
        ensure_conda_prefix(specs, channel, home, target)
        return create_toolchain_setup(request, {"root": str(home)}, _get_trees_directory())

    def get_input_path(self, file: FileReference) -> str:
        return str(self.store.get_verified_path(file))

    def start_build(self, assignment: Assignment, plan: SubmittedPlan) -> None:
        self.call_method(self.jobs.start_build, plan, None)

    def download_file(self, path: str, destination: Path) -> None:
        shutil.move(path, destination)
