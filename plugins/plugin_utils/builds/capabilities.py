"""Collects what each host can contribute to the builds that have no builder yet."""

from dataclasses import replace

from ...module_utils.builds.cuda_toolkit import compute_toolkit_digest
from ...module_utils.builds.services import BuildServices
from ...module_utils.system.facts.gather import BoardFacts
from ..board.board import Board
from ..settings import parsing
from ..settings.groups import BUILD_HOSTS
from ..state.run import RunValue
from .budget import BuilderCapabilities, get_build_directory
from .builders import create_builder_base
from .controller import get_controller_capabilities
from .helper_leases import list_leases
from .run_state import has_active_builder, list_open_builds

_Capabilities = RunValue[list[BuilderCapabilities]]


def publish_capabilities(board: Board) -> bool:
    """Return False, without contacting the host, if it is unrelated to every build that needs a builder."""
    state, settings = board.state, board.settings
    builds = [build for build in list_open_builds() if not has_active_builder(build, settings)]
    requests = [build.request for build in builds if build.request.key in state.requested_builds]
    is_build_host = BUILD_HOSTS in settings.variables["group_names"]
    is_named = any(board.host in build.named_builders for build in builds)
    is_resident = any(build.request.key in state.resident_builds for build in builds)
    if not (requests or is_named or is_resident or (is_build_host and builds)):
        return False
    facts = create_builder_base(board, requests).facts
    state.helped_builds = list(dict.fromkeys([*state.helped_builds, *list_leases(board)]))
    host = replace(query_capabilities(board, facts), requested_builds=[request.key for request in requests])
    if facts["cuda"] and any(build.request.build.distributes_nvcc for build in builds):
        offers_help = is_build_host or settings.get("boards_help_builds", parsing.parse_boolean)
        host = replace(host, offers_help=offers_help, toolkit_digest=board.query(compute_toolkit_digest))
    is_cross_build = any(request.host_arch for request in requests)
    controller = get_controller_capabilities(host) if is_cross_build else None
    _Capabilities("capabilities", board.host).save([host, controller] if controller else [host])
    return True


def query_capabilities(board: Board, facts: BoardFacts) -> BuilderCapabilities:
    settings, directory = board.settings, get_build_directory(board.settings)
    return BuilderCapabilities(
        host=board.host,
        coordinator_host=board.host,
        machine=facts,
        capacity=board.query(BuildServices().get_capacity, directory),
        directory=directory,
        jobs=settings.get_optional("boards_build_jobs", parsing.create_integer_parser(1, 1024)),
        swap=settings.get_optional("boards_build_swap", parsing.parse_size),
        facts=facts,
        is_board=not board.is_build_host_only,
        is_build_host=BUILD_HOSTS in settings.variables["group_names"],
    )


def pop_capabilities(hosts: list[str]) -> list[BuilderCapabilities]:
    """Each is deleted once read, so that a host that drops out of the run is not selected again."""
    by_host: dict[str, BuilderCapabilities] = {}
    for host in hosts:
        value = _Capabilities("capabilities", host)
        for capabilities in value.load() or []:
            by_host.setdefault(capabilities.host, capabilities)
        value.delete()
    return list(by_host.values())
