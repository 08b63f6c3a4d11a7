"""Assigns a builder and helpers to each open build, and describes the plan before anything starts."""

from ...module_utils.core.disks import format_size
from ...module_utils.core.errors import ProvisioningError
from ..core.text import join_names
from .budget import BuilderCapabilities, format_duration, get_core_speed
from .builder_selection import Load, Progress, get_progress, select_builder
from .helpers import is_peer, requires_helpers, select_helpers, select_peers
from .requests import BuildRequest
from .run_state import (
    Assignment,
    BuildRunState,
    BuildStatus,
    HelperLease,
    close_build,
    edit_build,
    list_assignments,
    load_build,
)

_PROGRESS_LABELS = {
    Progress.FINISHED: "; it has finished there",
    Progress.ATTACHED: "; it is there already",
    Progress.RESUMED: "; it resumes where it stopped",
}
MAX_LISTED_HOSTS = 6


def schedule_builds(
    builds: list[BuildRunState], hosts: list[BuilderCapabilities], build_hosts: list[str], check_mode: bool
) -> list[str]:
    """Return the plan's lines. Each of `builds` gets an untried builder, waits for a dependency, or is closed."""
    absent = sorted(set(build_hosts) - {host.host for host in hosts})
    load, selections = Load(), []
    for request, running in list_assignments():
        for lease in running.leases:
            load.leased_bytes[lease.host] += lease.slots * request.build.job_memory_bytes
    for state in sorted(builds, key=lambda state: -state.request.build.core_minutes):
        try:
            if _check_dependencies(state):
                builder, budget = select_builder(state, hosts, load)
                selections.append((state, builder, budget, load.count_builds(builder)))
                load.add_build(state.request, builder, budget)
        except ProvisioningError as error:
            close_build(state.request, error)
    distributed_count = sum(requires_helpers(state.request, builder) for state, builder, _, _ in selections)
    lines = []
    peer_selections = _assign_peers(
        [(state.request, builder) for state, builder, _, _ in selections], hosts, load
    )
    for (state, builder, budget, queue_length), (peers, unused) in zip(
        selections, peer_selections, strict=True
    ):
        other_hosts = [host for host in hosts if host.host not in {lease.host for lease in peers}]
        helpers, unused_helpers = select_helpers(state.request, builder, other_hosts, load, distributed_count)
        leases = helpers + peers
        unused = {
            host: reason
            for host, reason in (unused_helpers | unused).items()
            if host not in {lease.host for lease in helpers}
        }
        unused.update(dict.fromkeys(absent, "it is not part of this run, or could not be reached"))
        assignment = Assignment(
            builder.host,
            builder.coordinator_host,
            budget,
            leases,
            header_packages=builder.capacity.get("header_packages", []),
            cached_artifacts=builder.capacity.get("cached_artifacts", []),
            is_started=get_progress(state.request, builder) >= Progress.ATTACHED,
        )
        with edit_build(state.request) as edited:
            edited.assignment = assignment
            edited.tried_builders.append(builder.host)
        boards = [host.host for host in hosts if state.request.key in host.requested_builds]
        lines += _describe_assignment(state, assignment, builder, boards, queue_length)
        lines += [f"  unused:   {host}: {reason}" for host, reason in sorted(unused.items())]
        if check_mode:
            reason = f"{state.request.title} would be built on {builder.host}."
            close_build(state.request, postponement=reason)
    return lines


def _assign_peers(
    builds: list[tuple[BuildRequest, BuilderCapabilities]], hosts: list[BuilderCapabilities], load: Load
) -> list[tuple[list[HelperLease], dict[str, str]]]:
    """Return `select_peers` for each of `builds`. Those that could use the same boards divide them."""
    candidates = [{host.host for host in hosts if is_peer(*build, host)} for build in builds]
    selections = []
    for index, (request, builder) in enumerate(builds):
        build_count = 1 + sum(bool(later & candidates[index]) for later in candidates[index + 1 :])
        leases, unused = select_peers(request, builder, hosts, load, build_count)
        for lease in leases:
            load.leased_bytes[lease.host] += lease.slots * request.build.job_memory_bytes
        selections.append((leases, unused))
    return selections


def _check_dependencies(state: BuildRunState) -> bool:
    """Return whether all are stored. If one has failed or is postponed, close this build in the same way."""
    dependencies = [dependency for key in state.request.dependencies if (dependency := load_build(key))]
    for dependency in dependencies:
        if dependency.error or dependency.postponement:
            close_build(state.request, dependency.error, dependency.postponement)
    return all(dependency.status is BuildStatus.STORED for dependency in dependencies)


def _describe_assignment(
    state: BuildRunState, assignment: Assignment, builder: BuilderCapabilities, boards: list[str], queued: int
) -> list[str]:
    """`boards` wait for the build, and `queued` other builds precede it on `builder`."""
    request, build, budget = state.request, state.request.build, assignment.budget
    speed = budget.jobs * get_core_speed(builder.machine) + sum(lease.speed for lease in assignment.leases)
    swap = f", {format_size(budget.swap)} of swap" if budget.swap else ""
    queue = f", after {queued} other build(s)" if queued and not assignment.is_started else ""
    lines = [
        f"Build {request.title} ({request.device}) for {join_names(boards, MAX_LISTED_HOSTS)}",
        f"  why:      {build.reason}",
        *([f"  quicker:  {build.prebuilt_hint}"] if build.prebuilt_hint else []),
        f"  where:    {builder.host}, in {builder.directory}, with {budget.jobs} job(s){swap}"
        + _PROGRESS_LABELS.get(get_progress(request, builder), ""),
        f"  time:     about {format_duration(build.core_minutes * 60 / speed)} in all{queue}; "
        "you may leave, and run again later",
    ]
    if state.named_builders and builder.host not in state.named_builders and not assignment.is_started:
        names = ", ".join(state.named_builders)
        lines.append(f"  note:     boards_builder ({names}) is of another class, or out of this run")
    return lines + [
        f"  helper:   {lease.host}, with {lease.slots} slot(s){', also for CUDA' if lease.compiles_cuda else ''}"
        for lease in assignment.leases
    ]
