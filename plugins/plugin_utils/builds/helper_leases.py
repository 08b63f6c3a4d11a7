"""Sets up helpers for a builder, and releases them. An error here only costs the build a helper."""

import contextlib
from pathlib import Path

from ansible.utils.display import Display

from ...module_utils.builds import distcc_client, distcc_server
from ...module_utils.builds.compiler_archive import CUDA_JOB_PACKAGES
from ...module_utils.builds.compilers import select_compiler_suffix
from ...module_utils.builds.types import DistccClient, LeaseRequest
from ...module_utils.core.errors import ProvisioningError
from ...module_utils.core.types import JsonObject
from ...module_utils.system.build_paths import LEASES_RECORD
from ...module_utils.system.build_types import DistccHelper, DistccPlan, HelperAccess
from ..board.board import Board
from ..board.connection import UnreachableError
from ..board.packages import install_packages
from ..core.text import sanitize_line
from ..settings import parsing
from ..state.run import compute_once_per_run
from ..store.store import Store
from .budget import get_build_directory, get_core_speed
from .compiler_packages import pack_compiler_packages
from .helpers import should_compile_locally
from .requests import BuildRequest
from .run_state import Assignment, HelperLease, close_build, edit_build, has_build_ended, list_assignments
from .sources import Sources

# The libraries are those of distcc's client.
CLIENT_PACKAGES = ("g++", "openssh-client", "libavahi-client3", "libgssapi-krb5-2", "libpopt0")
_parse_addresses = parsing.create_names_parser(r"\w[\w.:%-]*|::[\w.:]+", "a host name or address")


def request_leases(board: Board) -> bool:
    """On a builder: add to each lease what its helper needs. Return whether there was any."""
    builds = [
        (request, assignment.leases)
        for request, assignment in list_assignments()
        if assignment.builder == board.host and assignment.leases and not assignment.is_started
    ]
    for request, leases in builds:
        try:
            # An invalid source should fail before a compiler is downloaded.
            for source in request.build.sources:
                Sources(board.settings).ensure_source(source)
        except ProvisioningError as error:
            close_build(request, error)
            continue
        for lease in leases:
            try:
                lease.request = _create_lease_request(board, request, lease)
            except UnreachableError:
                raise
            except ProvisioningError as error:
                _report_unused(board, request, lease, error)
            _save_lease(request, lease)
    return bool(builds)


def _create_lease_request(board: Board, request: BuildRequest, lease: HelperLease) -> LeaseRequest:
    facts, store = board.snapshot["facts"], Store.from_settings(board.settings)
    directory = get_build_directory(board.settings)

    def prepare_client() -> DistccClient:
        install_packages(board, "distcc", CLIENT_PACKAGES)
        if "cuda" in request.build.class_fields and board.query(select_compiler_suffix, facts["triplet"]):
            raise ProvisioningError("nvcc rejects the default gcc, which is the only one that helpers get.")
        return board.execute(distcc_client.prepare_client, request.key, directory, store.mirrors)

    def pack_compiler(staging_directory: Path) -> JsonObject:
        store.require_online("the helper's compiler")
        _pack_compiler(board, directory, lease.arch, store.mirrors, staging_directory / "compiler.tar")
        return identity

    client = compute_once_per_run(["distcc client", request.key, board.host], prepare_client)
    identity = {"os": facts["os"], "os_version": facts["os_version"], "triplet": facts["triplet"]}
    identity |= {"version": client["version"], "runs_on": lease.arch}
    if lease.compiles_cuda:
        # An archive that release 0.1.0 stored has none of these, and still serves for C++.
        identity["tools"] = " ".join(CUDA_JOB_PACKAGES)
    compiler = compute_once_per_run(
        ["compiler", store.state, identity],
        lambda: store.ensure_entry("compiler", identity, pack_compiler).get_reference("compiler.tar"),
    )
    sha256, speed = compiler["sha256"], get_core_speed(facts)
    return {**client, "triplet": facts["triplet"], "compiler": compiler, "sha256": sha256, "speed": speed}


def _pack_compiler(board: Board, directory: str, arch: str, mirrors: dict[str, str], archive: Path) -> None:
    debs = board.query(distcc_client.list_compiler_packages, directory, arch, mirrors)
    # The controller may have no route to the builder's mirror.
    with contextlib.suppress(ProvisioningError):
        if debs:
            pack_compiler_packages(debs, archive)
            return
    path = board.query(distcc_client.pack_compiler, directory, arch, mirrors)
    try:
        board.connection.download(path, archive)
    finally:
        board.query(distcc_client.delete_compiler_archive, directory, path)


def grant_leases(board: Board) -> bool:
    """On a helper: serve the builds that have requested it. Return whether there was any."""
    leases = [
        (request, assignment.builder, lease, lease.request)
        for request, assignment in list_assignments()
        for lease in assignment.leases
        if lease.host == board.host and lease.request and not assignment.is_started
    ]
    for request, builder, lease, lease_request in leases:
        board.state.helped_builds = list(dict.fromkeys([*board.state.helped_builds, request.key]))
        try:
            lease.access = _grant_lease(board, request.key, lease_request, lease.compiles_cuda)
            board.state.add_changes(f"compile {request.title} for {builder}")
            _save_lease(request, lease)
        except ProvisioningError as error:
            _report_unused(board, request, lease, error)
    return bool(leases)


def _grant_lease(board: Board, key: str, request: LeaseRequest, compiles_cuda: bool) -> HelperAccess:
    board.keep_python()
    directory, is_board = get_build_directory(board.settings), not board.is_build_host_only
    access = board.call_with_files(
        lambda upload: board.execute(
            distcc_server.grant_lease, key, directory, request, compiles_cuda, is_board, upload
        ),
        [request["compiler"]],
    )
    addresses = board.settings.get_optional("boards_helper_address", _parse_addresses)
    addresses = addresses or board.settings.parse_value("Its address", access["address"], _parse_addresses)
    if len(addresses) != 1:
        raise ProvisioningError("It has no single address for the builder.", "Set boards_helper_address.")
    return {"address": addresses[0], "port": access["port"], "host_keys": access["host_keys"]}


def create_distcc_plan(assignment: Assignment) -> DistccPlan | None:
    """Return the part of plan.json that lists the helpers that have been set up."""
    helpers: list[DistccHelper] = [
        {
            "host": lease.host,
            "arch": lease.arch,
            "slots": lease.slots,
            "speed": lease.speed,
            "compiles_cuda": lease.compiles_cuda,
            **lease.access,
        }
        for lease in assignment.leases
        if lease.access
    ]
    request = next((lease.request for lease in assignment.leases if lease.access), None)
    if request is None:
        return None
    builder_speed = assignment.budget.jobs * request["speed"]
    cuda_speed = sum(helper["speed"] for helper in helpers if helper["compiles_cuda"])
    return {
        "helpers": helpers,
        "client": request["client"],
        "compiles_too": should_compile_locally(builder_speed, sum(helper["speed"] for helper in helpers)),
        "compiles_cuda_too": should_compile_locally(builder_speed, cuda_speed),
    }


def list_leases(board: Board) -> list[str]:
    return list(board.snapshot["recorded"].get(LEASES_RECORD) or {})


def release_ended_leases(board: Board) -> bool:
    """On a helper: release the builds that ended in this run. Return whether there was any."""
    keys = board.state.helped_builds
    if ended := [key for key in keys if has_build_ended(key)]:
        release_leases(board, ended)
        board.state.helped_builds = [key for key in keys if key not in ended]
    return bool(ended)


def release_leases(board: Board, keys: list[str]) -> None:
    board.state.add_changes("stop compiling for others")
    if not board.check_mode:
        board.execute(distcc_server.release_leases, keys)


def _save_lease(request: BuildRequest, lease: HelperLease) -> None:
    with edit_build(request) as state:
        if assignment := state.assignment:
            assignment.leases = [lease if other.host == lease.host else other for other in assignment.leases]


def _report_unused(board: Board, request: BuildRequest, lease: HelperLease, error: ProvisioningError) -> None:
    note = f"{lease.host} does not help with {request.title}. {error}"
    Display().display(sanitize_line(note))
    board.state.add_notes(note)
