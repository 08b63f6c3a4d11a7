"""Selects the hosts that compile for a builder through distcc, and their slot counts."""

from ...module_utils.core.disks import MIB
from ...module_utils.system.facts.system import ARCHITECTURES
from .budget import SYSTEM_MEMORY_BYTES, BuilderCapabilities, get_core_speed
from .builder_selection import Load, Progress, get_progress
from .requests import BuildRequest, get_board_class
from .run_state import HelperLease

# A slot also waits for the builder's preprocessor and for the network.
SLOTS_PER_CORE = 2
# The builder preprocesses every file, and cannot supply more.
MAX_SLOTS_PER_BUILDER_CORE = 6
# Below this share of the total speed, local compiles only delay the helpers.
MIN_LOCAL_SHARE = 1 / 5
# The builder's part of a CUDA file is an eighth or more, so further boards would wait for it.
MAX_PEERS = 7
# A shorter build gains less than the set-up of its helpers takes.
MIN_MINUTES_FOR_PEERS = 5
_HELPER_ARCHITECTURES = dict(ARCHITECTURES.values())


def requires_helpers(request: BuildRequest, builder: BuilderCapabilities) -> bool:
    is_attached = get_progress(request, builder) >= Progress.ATTACHED
    return request.build.distributable and not request.host_arch and not is_attached


def is_peer(request: BuildRequest, builder: BuilderCapabilities, host: BuilderCapabilities) -> bool:
    """Return whether `host` is another board of the builder's class, for a build that can use its nvcc."""
    build = request.build
    if not (build.distributes_nvcc and builder.toolkit_digest and requires_helpers(request, builder)):
        return False
    is_long = (
        build.core_minutes / (builder.machine["cores"] * get_core_speed(builder.machine))
        >= MIN_MINUTES_FOR_PEERS
    )
    return (
        host.host != builder.host
        and (host.is_build_host or (is_long and request.key in host.requested_builds))
        and host.facts is not None
        and get_board_class(build, host.facts) == request.identity["class"]
    )


def select_peers(
    request: BuildRequest,
    builder: BuilderCapabilities,
    hosts: list[BuilderCapabilities],
    load: Load,
    build_count: int,
) -> tuple[list[HelperLease], dict[str, str]]:
    """Return leases for C++ and CUDA, and why other peers are unused. A peer serves one of `build_count` builds."""
    leases, unused = [], {}
    for host in (host for host in hosts if is_peer(request, builder, host)):
        machine = host.machine
        job_count = _get_free_bytes(host, load) // request.build.job_memory_bytes
        rejections = {
            "boards_help_builds is false": not host.offers_help,
            **_check_activity(host, load),
            "it helps with another build": load.leased_bytes[host.host],
            "its CUDA toolkit differs from the builder's, or students can write to it": host.toolkit_digest
            != builder.toolkit_digest,
            "it has too little memory": job_count < 1,
        }
        if reason := _find_rejection(rejections):
            unused[host.host] = reason
        else:
            # One slot more than its cores, since a slot also waits for the builder's preprocessor.
            slots = min(job_count, machine["cores"] + 1)
            speed = min(slots, machine["cores"]) * get_core_speed(machine)
            leases.append(HelperLease(host.host, machine["arch"], slots, speed, compiles_cuda=True))
    leases.sort(key=lambda lease: -lease.speed)
    peer_count = min(MAX_PEERS, -(-len(leases) // build_count))
    return leases[:peer_count], {} if peer_count == MAX_PEERS else unused


def select_helpers(
    request: BuildRequest,
    builder: BuilderCapabilities,
    hosts: list[BuilderCapabilities],
    load: Load,
    distributed_count: int,
) -> tuple[list[HelperLease], dict[str, str]]:
    """Return the leases, and why each other build host is unused. `distributed_count` builds share a helper."""
    candidates = [host for host in hosts if host.is_build_host and host.host != builder.host]
    if get_progress(request, builder) >= Progress.ATTACHED:
        helper_hosts = builder.capacity["builds"][request.key]["helpers"]
        names = [host.host for host in candidates if host.host not in helper_hosts]
        return [], dict.fromkeys(names, "the build was started without it")
    if not requires_helpers(request, builder):
        return [], {host.host: "distcc cannot speed this build up" for host in candidates}
    if request.build.is_mostly_cuda:
        return [], {host.host: "the build is CUDA, which needs the builder's toolkit" for host in candidates}
    leases, unused, free_slots = [], {}, MAX_SLOTS_PER_BUILDER_CORE * builder.machine["cores"]
    for host in sorted(candidates, key=lambda host: -get_core_speed(host.machine)):
        machine = host.machine
        job_count = _get_free_bytes(host, load) // request.build.job_memory_bytes
        core_slots = max(1, SLOTS_PER_CORE * machine["cores"] // distributed_count)
        slots = min(free_slots, job_count // distributed_count, core_slots)
        rejections = {
            **_check_activity(host, load),
            f"there are no compilers for {machine['arch']}": machine["arch"] not in _HELPER_ARCHITECTURES,
            "the builder cannot keep more helpers busy": not free_slots,
            "it has too little memory": slots < 1,
        }
        if reason := _find_rejection(rejections):
            unused[host.host] = reason
        else:
            speed = min(slots, machine["cores"] / distributed_count) * get_core_speed(machine)
            leases.append(HelperLease(host.host, machine["arch"], slots, speed))
            free_slots -= slots
    return leases, unused


def _get_free_bytes(host: BuilderCapabilities, load: Load) -> int:
    return host.machine["memory_mb"] * MIB - SYSTEM_MEMORY_BYTES - load.leased_bytes[host.host]


def _check_activity(host: BuilderCapabilities, load: Load) -> dict[str, object]:
    return {
        "it has a build to run itself": load.count_builds(host),
        f"someone is using it ({host.capacity['in_use']})": host.is_board and host.capacity["in_use"],
    }


def _find_rejection(rejections: dict[str, object]) -> str:
    return next((reason for reason, applies in rejections.items() if applies), "")


def should_compile_locally(builder_speed: float, helper_speed: float) -> bool:
    return builder_speed >= MIN_LOCAL_SHARE * (builder_speed + helper_speed)
