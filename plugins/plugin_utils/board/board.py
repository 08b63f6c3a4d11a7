"""One board, as a task sees it: its snapshot, its resources, and calls to its code."""

import contextlib
import secrets
import tarfile
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ...module_utils.core import paths
from ...module_utils.core.errors import ProvisioningError
from ...module_utils.core.records import compute_digest
from ...module_utils.core.types import FileReference
from ...module_utils.operations.dispatch import Request, call_functions, converge_resource
from ...module_utils.operations.snapshot import StateSnapshot, collect_snapshot
from ...module_utils.resources.base import AnyResource, Resource, ResourceResult
from ...module_utils.resources.packages import AptPackages
from ..core.ansible_internals import MIN_MODULE_PYTHON
from ..core.private_python import PRIVATE_PYTHON
from ..core.progress import track_activity
from ..python_packages.conda import PLATFORMS
from ..settings import parsing
from ..settings.desired_state import parse_lock_timeout
from ..settings.groups import is_board
from ..settings.settings import Settings
from ..state.host import HostRunState
from ..state.run import compute_once_per_run, get_run_directory
from ..store.board_registry import identify_board
from ..store.store import Store
from .apt_routes import converge_packages
from .clock import AHEAD_REMEDY, describe_clock_lead
from .connection import BoardConnection, UnreachableError
from .interpreter import InterpreterManager, ensure_interpreter, is_temporary
from .reboots import converge_with_reboot
from .transport import PythonStartError, create_request, get_import_name, get_result, send_request


class WorkPendingError(Exception):
    """Raised inside Board.forbid_work: the snapshot alone does not show that the board is converged."""


@dataclass
class Board:
    """`shipped` is true in the collection's playbooks. Only there does a snapshot outlive its task."""

    state: HostRunState
    connection: BoardConnection
    settings: Settings
    shipped: bool
    check_mode: bool
    is_lockstep: bool

    def __post_init__(self) -> None:
        self.host = self.state.host
        self._interpreters = InterpreterManager(self.connection, self.settings)
        self._is_work_forbidden = False
        # The board's clock minus the controller's, at this task's last call.
        self.clock_offset_seconds = 0.0
        if not self.shipped:
            # Someone else's task may have changed the board.
            self.state.python = self.state.snapshot = None

    @property
    def is_build_host_only(self) -> bool:
        return not is_board(self.settings.variables["group_names"])

    def query[**P, R](self, function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """Run a function of module_utils that changes nothing. Its arguments and result must be JSON."""
        self.require_work_allowed()
        request = create_request(function, *args, **kwargs)
        pythons = [self.state.python] if self.state.python else self._list_default_pythons()
        try:
            response = send_request(self.connection, pythons, request, self.state.is_code_cached)
        except PythonStartError:
            if self.state.python:
                raise
            pythons = [self._interpreters.find_python(pythons)]
            response = send_request(self.connection, pythons, request, self.state.is_code_cached)
        if response["python"] not in pythons:
            raise ProvisioningError(f"The board named the unexpected Python {response['python']!r}.")
        self.state.python, self.state.python_version = response["python"], tuple(response["python_version"])
        self.state.is_code_cached = response["is_code_cached"]
        self.clock_offset_seconds = response.get("time", time.time()) - time.time()
        return get_result(response)

    def execute[**P, R](self, function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """Like `query`, for a function after which the snapshot may be out of date."""
        self.require_work_allowed()
        if not self.check_mode:
            self.state.snapshot = None
        return self.query(function, *args, **kwargs)

    def query_each(self, *requests: Request) -> Iterator[Any]:
        """Run `requests` in one command, up to the first error. The iterator raises it after the earlier results."""
        return map(get_result, self.query(call_functions, list(requests)))

    def execute_each(self, *requests: Request) -> Iterator[Any]:
        """Like `query_each`, for functions after which the snapshot may be out of date."""
        return map(get_result, self.execute(call_functions, list(requests)))

    @contextlib.contextmanager
    def forbid_work(self) -> Iterator[None]:
        """In this block, whatever would contact the board or request a build raises WorkPendingError."""
        self._is_work_forbidden = True
        try:
            yield
        finally:
            self._is_work_forbidden = False

    def require_work_allowed(self) -> None:
        if self._is_work_forbidden:
            raise WorkPendingError

    @property
    def snapshot(self) -> StateSnapshot:
        return self.state.snapshot or self.take_snapshot({})

    def take_snapshot(self, requested: dict[str, Any]) -> StateSnapshot:
        """`requested` maps record names to desired states."""
        modules = self.settings.get("python_env_system_modules", parsing.parse_module_names)
        timeout = self.settings.get("boards_lock_timeout", parse_lock_timeout)
        hash_files = self.settings.get("python_env_hash_files", parsing.parse_boolean)
        self.state.snapshot = self.query(
            collect_snapshot, requested, secrets.token_hex(16), modules, timeout, hash_files
        )
        self.state.facts = self.state.snapshot["facts"]
        identify_board(self.host, self.state.snapshot.get("board_id"), self.settings)
        if not self.check_mode:
            self.connection.uploads.delete_abandoned_uploads(self.connection.run_shell)
        lead = describe_clock_lead(self.clock_offset_seconds)
        if lead and not any(note.endswith(AHEAD_REMEDY) for note in self.state.notes):
            self.state.add_notes(f"{lead} {AHEAD_REMEDY}")
        return self.state.snapshot

    def is_converged[D](self, kind: type[Resource[D, Any, Any]], desired_state: D) -> bool:
        """Return whether a valid snapshot found nothing to do for exactly `desired_state`."""
        if not (snapshot := self.state.snapshot):
            return False
        resource = snapshot["resources"].get(kind.get_record_name(desired_state), {})
        return resource.get("converged_for") == compute_digest([snapshot["salt"], desired_state])

    def converge[D](
        self,
        kind: type[Resource[D, Any, Any]],
        desired_state: D,
        files: Sequence[FileReference] = (),
        is_eager: bool = True,
    ) -> ResourceResult:
        """Bring one resource to `desired_state`. It may read the store's `files`.

        Unless `is_eager`, a file is uploaded only when the resource reports it missing.
        """
        if self.is_converged(kind, desired_state):
            outputs = self.snapshot["resources"][kind.get_record_name(desired_state)]["outputs"]
            result = ResourceResult(changed=False, steps=[], diff=[], outputs=outputs)
        else:
            verb = "checking" if self.check_mode else "installing"
            with track_activity(lambda: f"{verb} {kind.get_record_name(desired_state)}"):
                result = self._converge_remotely(kind, desired_state, files, is_eager)
        return self._record_result(result)

    def converge_each(self, *resources: tuple[type[AnyResource], Any]) -> list[ResourceResult]:
        """Converge each kind to its desired state, in one command. None may need a file, apt or a reboot."""
        self.keep_python()
        requests = (
            create_request(converge_resource, get_import_name(kind), desired_state, self.check_mode, None)
            for kind, desired_state in resources
        )
        return list(map(self._record_result, self.execute_each(*requests)))

    def _record_result(self, result: ResourceResult) -> ResourceResult:
        self.state.reboot_pending |= bool(result["outputs"].get("reboot_pending"))
        self.state.add_notes(*result["outputs"].get("notes", []))
        self.state.add_changes(*result["steps"])
        return result

    def _converge_remotely(
        self, kind: type[AnyResource], desired_state: Any, files: Sequence[FileReference], is_eager: bool
    ) -> ResourceResult:
        cached = self.state.snapshot["cached_artifacts"] if self.state.snapshot and is_eager else None
        self.keep_python()
        if kind is AptPackages and not self.check_mode:
            return converge_packages(self, desired_state)
        if desired_state.get("allow_reboot") and not self.check_mode:
            result = self.call_resource(kind, {**desired_state, "allow_reboot": False})
            is_pending = result["outputs"].get("reboot_pending")
            return converge_with_reboot(self, kind, desired_state, result) if is_pending else result
        return self.call_resource(kind, desired_state, files, cached)

    def call_resource(
        self,
        kind: type[AnyResource],
        desired_state: Any,
        files: Sequence[FileReference] = (),
        cached: Collection[str] | None = None,
    ) -> ResourceResult:
        arguments = (get_import_name(kind), desired_state, self.check_mode)
        return self.call_with_files(
            lambda tar: self.execute(converge_resource, *arguments, tar), files, cached
        )

    def call_with_files[R](
        self,
        call: Callable[[str | None], R],
        files: Sequence[FileReference],
        cached: Collection[str] | None = None,
    ) -> R:
        """Pass `call` the path of an uploaded tar of the `files` whose checksums are not `cached`, if any.

        If the board reports some of them missing or corrupt, upload those and call again.
        """
        self.require_work_allowed()
        if self.check_mode:
            return call(None)
        missing = [file for file in files if cached is not None and file["sha256"] not in cached]
        try:
            return call(self._upload_files(missing))
        except ProvisioningError as error:
            missing = [file for file in files if file["sha256"] in error.details.get("needs", [])]
            if not missing:
                raise
        return call(self._upload_files(missing))

    def _upload_files(self, files: Sequence[FileReference]) -> str | None:
        """Upload `files` as one tar, since each transfer takes a slow board half a second."""
        if not files:
            return None
        store = Store.from_settings(self.settings)
        members = {file["sha256"]: store.get_verified_path(file) for file in files}
        archive = get_run_directory() / f"{compute_digest(sorted(members))[:16]}.tar"

        def pack_archive() -> None:
            try:
                with tarfile.open(archive, "w") as tar:
                    for sha256, path in members.items():
                        tar.add(path, sha256)
            except OSError:
                # On a full disk, this frees the space that the run needs to report the error.
                archive.unlink(missing_ok=True)
                raise

        # Boards of one class are missing the same files.
        compute_once_per_run(["upload", str(archive)], pack_archive)
        return self.connection.upload(archive)

    def _get_configured_python(self) -> str | None:
        configured = self.settings.get_host_variable("ansible_python_interpreter")
        return configured if configured and not configured.startswith("auto") else None

    def _list_default_pythons(self) -> list[str]:
        # A board often has the private Python because its own is too old.
        return [*filter(None, [self._get_configured_python()]), PRIVATE_PYTHON, paths.SYSTEM_PYTHON]

    def keep_python(self) -> bool:
        """Install a temporary private Python permanently, before a change. Return whether there was one."""
        self.require_work_allowed()
        if self.check_mode:
            return False
        self.state.python = self.state.python or self._interpreters.find_python(self._list_default_pythons())
        if is_kept := is_temporary(self.state.python):
            self.state.python = self._interpreters.persist_python(self.state.python)
        return is_kept

    def discard_python(self) -> None:
        """Delete a temporary private Python, if possible. Otherwise the next run reuses or deletes it."""
        if self.state.python and is_temporary(self.state.python) and not self.connection.is_lost:
            with contextlib.suppress(ProvisioningError):
                self._interpreters.discard_python(self.state.python)
                self.state.python = None

    def ensure_private_python(self) -> None:
        self.keep_python()
        if not self.check_mode and self.state.python != PRIVATE_PYTHON:
            python = self._interpreters.find_python([PRIVATE_PYTHON])
            if is_temporary(python):
                self._interpreters.persist_python(python)

    def ensure_module_python(self) -> bool:
        """Install the private Python if the board's own is too old for Ansible's modules, which we do not use.

        Return whether it was installed.
        """
        if self.keep_python():
            return True
        is_too_old = self.state.python_version and self.state.python_version < MIN_MODULE_PYTHON
        if self.check_mode or not is_too_old or self._get_configured_python():
            return False
        if (arch := (self.state.facts or self.snapshot["facts"])["arch"]) not in PLATFORMS:
            return False
        try:
            ensure_interpreter(arch, self.settings)
            self.ensure_private_python()
        except UnreachableError:
            raise
        except ProvisioningError as error:
            self.state.add_notes(f"Ansible's own modules need a newer Python than this board has. {error}")
            return False
        self.state.python, self.state.python_version = PRIVATE_PYTHON, None
        return True
