import platform
import random
from dataclasses import replace
from types import SimpleNamespace

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.core.disks import GIB, MIB, RESERVED_BYTES
from ansible_collections.edgelab.boards.plugins.module_utils.core.errors import ProvisioningError
from ansible_collections.edgelab.boards.plugins.plugin_utils.builds.budget import (
    SYSTEM_MEMORY_BYTES,
    BuilderCapabilities,
    compute_budget,
    get_build_directory,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.builds.request_factory import (
    create_build_requests,
    validate_cross_host,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.builds.requests import BuildRequest
from ansible_collections.edgelab.boards.plugins.plugin_utils.builds.run_state import (
    BuildStatus,
    edit_build,
    list_open_builds,
    load_build,
    submit_build,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.builds.scheduler import schedule_builds
from ansible_collections.edgelab.boards.plugins.plugin_utils.core.errors import flatten_errors
from ansible_collections.edgelab.boards.plugins.plugin_utils.settings.settings import Settings
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.build import Build
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.recipe import InstallPlan
from ansible_collections.edgelab.boards.plugins.plugin_utils.store.store import Store
from ansible_collections.edgelab.boards.plugins.plugin_utils.verification.target import Target

BUILD = Build(
    "1",
    ("os",),
    (),
    (),
    "Why.",
    core_minutes=600,
    disk_bytes=6 * GIB,
    job_memory_bytes=GIB,
    peak_job_memory_bytes=3 * GIB,
)


def submit_request(name="a", os="ubuntu", named_builders=(), **changes):
    identity = {"stack": name, "class": {"os": os}}
    request = BuildRequest(identity, replace(BUILD, **changes), "cpu", Target(), [])
    submit_build(request, list(named_builders))
    return request


def create_board(name, requested=(), memory=4, cores=4, free=40, os="ubuntu", filesystem="ext4", **capacity):
    facts = {"os": os, "memory_mb": memory * 1024, "cores": cores}
    facts |= {"soc": "tegra210", "arch": "aarch64", "kernel": "4.9"}
    disk = {"mount": "/", "filesystem": filesystem, "free": free * GIB}
    defaults = {"builds": {}, "disk": disk, "disk_swap": 0, "runs_programs": True, "in_use": False}
    keys = [request.key for request in requested]
    return BuilderCapabilities(
        name, name, facts, defaults | capacity, "/b", None, facts=facts, requested_builds=keys, is_board=True
    )


def create_workstation(name="pc", memory=32):
    host = create_board(name, os="fedora", memory=memory, cores=8)
    host.machine.update(soc=None, arch="x86_64")
    return replace(host, is_board=False, is_build_host=True)


def schedule_open_builds(*hosts, absent=()):
    builds = [state for state in list_open_builds() if not state.assignment]
    build_hosts = [host.host for host in hosts if host.is_build_host]
    return "\n".join(schedule_builds(builds, list(hosts), [*build_hosts, *absent], False))


def create_statuses(request, status, **state):
    return {request.key: {"status": status, "directory": "/b", "helpers": [], **state}}


def get_builder(request):
    return load_build(request.key).assignment.builder


def list_leases(request):
    assignment = load_build(request.key).assignment
    return assignment.leases if assignment else []


def get_error(request):
    error = load_build(request.key).error
    return error and flatten_errors(error)[0]


def test_budget_of_4_gb_nano_has_three_jobs_and_swap():
    budget = compute_budget(BUILD, create_board("nano"), has_tree=False)
    assert (budget.jobs, budget.swap, budget.rejection_reason) == (3, 8 * GIB, "")


@pytest.mark.parametrize(
    ("changes", "fragment"),
    [
        ({"free": 12}, "the build tree and its swap"),
        ({"filesystem": "vfat"}, "cannot store a build's executables"),
        ({"runs_programs": False}, "cannot store a build's executables"),
        ({"filesystem": "btrfs"}, "only from Linux 5.0"),
        ({"directory_error": "/media/lab is closed."}, "/media/lab is closed."),
    ],
)
def test_unsuitable_disk_is_rejected_when_scheduling(changes, fragment):
    request = submit_request()
    assert schedule_open_builds(create_board("nano", [request], **changes)) == ""
    assert fragment in get_error(request).cause and "boards_build_dir" in get_error(request).remedy


def test_random_budgets_fit_their_hosts():
    rng = random.Random(4)
    for _ in range(2000):
        job_memory = rng.randint(1, 8) * 512 * MIB
        build = replace(
            BUILD,
            disk_bytes=rng.randint(1, 30) * GIB,
            job_memory_bytes=job_memory,
            peak_job_memory_bytes=job_memory * rng.randint(1, 4),
        )
        host = create_board("m", (), rng.choice([2, 4, 8, 64]), rng.randint(1, 12), rng.randint(0, 60))
        host.capacity["disk_swap"] = rng.choice([0, 2, 32]) * GIB
        host = replace(host, is_board=rng.random() < 0.8)
        budget = compute_budget(build, host, False)
        memory = host.machine["memory_mb"] * MIB - SYSTEM_MEMORY_BYTES
        assert 1 <= budget.jobs <= host.machine["cores"]
        assert budget.jobs == 1 or budget.jobs * job_memory <= memory
        if host.is_board:
            assert budget.jobs * build.peak_job_memory_bytes <= memory + budget.swap
        else:
            assert budget.swap == 0
        required_bytes = (
            build.disk_bytes
            + budget.ccache
            + max(0, budget.swap - host.capacity["disk_swap"])
            + RESERVED_BYTES
        )
        assert (
            bool(budget.rejection_reason) == (required_bytes - MIB > host.capacity["disk"]["free"])
            or abs(required_bytes - host.capacity["disk"]["free"]) <= MIB
        )


def test_builds_on_one_board_share_its_disk_space():
    first, second = submit_request("a", core_minutes=900), submit_request("b")
    schedule_open_builds(create_board("nano", [first, second], free=20))
    assert get_builder(first) == "nano" and "Too little disk" in get_error(second).cause


def test_only_existing_tree_is_exempt_from_disk_budget():
    kept, lost = submit_request("a"), submit_request("b")
    schedule_open_builds(
        create_board("one", [kept], free=9, builds=create_statuses(kept, "reported")),
        create_board("two", [lost], free=9, builds=create_statuses(lost, "reported", directory=None)),
    )
    assert get_builder(kept) == "one" and get_error(lost)


@pytest.mark.parametrize(
    ("worse", "better"),
    [
        ({"memory": 2}, {}),
        ({"cores": 2}, {}),
        ({"free": 20}, {}),
        ({"memory": 8, "in_use": True}, {"memory": 2}),
    ],
)
def test_best_idle_board_is_selected(worse, better):
    request = submit_request()
    schedule_open_builds(
        create_board("worse", [request], **worse), create_board("better", [request], **better)
    )
    assert get_builder(request) == "better"


def test_named_builder_applies_only_to_its_class():
    same_class, other_class = (
        submit_request("a", named_builders=["small"]),
        submit_request("b", "debian", ["small"]),
    )
    output = schedule_open_builds(
        create_board("big", [same_class], memory=8),
        create_board("small", memory=2),
        create_board("rk", [other_class], os="debian"),
    )
    assert (get_builder(same_class), get_builder(other_class)) == ("small", "rk")
    assert output.count("boards_builder (small) is of another class") == 1


def test_at_most_three_builders_are_tried():
    request, builders = submit_request(), []
    while load_build(request.key).status is BuildStatus.OPEN:
        schedule_open_builds(*(create_board(f"nano{index}", [request]) for index in range(20)))
        with edit_build(request) as state:
            builders += [state.assignment.builder] if state.assignment else []
            state.assignment = None
    assert len(set(builders)) == len(builders) == 3


def test_plan_lists_reason_for_every_unused_helper():
    request, other = submit_request("a"), submit_request("b", os="debian")
    output = schedule_open_builds(
        create_board("nano", [request]),
        create_workstation(),
        create_workstation("tiny", memory=1),
        replace(create_board("desk", os="other", in_use="ada is logged in"), is_build_host=True),
        replace(create_board("rk", [other], os="debian"), is_build_host=True),
        absent=["off"],
    )
    assert [(lease.host, lease.slots) for lease in list_leases(request)] == [("pc", 8)]
    for line in (
        "tiny: it has too little memory",
        "desk: someone is using it (ada is logged in)",
        "rk: it has a build",
        "off: it is not",
    ):
        assert f"unused:   {line}" in output


def submit_cuda_request(name="a", **changes):
    return submit_request(name, tools=("/usr/local/cuda/bin/nvcc",), **changes)


def create_shelf(count, requested, **options):
    return [
        replace(create_board(f"nano{index}", requested, **options), toolkit_digest="10.2")
        for index in range(count)
    ]


def test_idle_boards_of_class_compile_cuda_and_workstation_only_cpp():
    request = submit_cuda_request()
    output = schedule_open_builds(*create_shelf(20, [request]), create_workstation())
    assert [(lease.slots, lease.compiles_cuda) for lease in list_leases(request)] == [
        (16, False),
        *[(3, True)] * 7,
    ]
    assert "helper:   nano1, with 3 slot(s), also for CUDA" in output and "unused" not in output


def test_plan_lists_reason_for_every_unused_board_of_class():
    request = submit_cuda_request(is_mostly_cuda=True)
    builder, declining, patched, busy, small = create_shelf(5, [request])
    busy.capacity["in_use"], small.machine["memory_mb"] = "ada is logged in", 1024
    other_class = replace(create_board("orin", os="other"), toolkit_digest="10.2")
    declining, patched = replace(declining, offers_help=False), replace(patched, toolkit_digest="")
    output = schedule_open_builds(builder, declining, patched, busy, small, other_class, create_workstation())
    assert list_leases(request) == [] and "orin" not in output
    for line in (
        "nano1: boards_help_builds is false",
        "nano2: its CUDA toolkit differs",
        "nano3: someone is using it",
        "nano4: it has too little memory",
        "pc: the build is CUDA",
    ):
        assert f"unused:   {line}" in output


@pytest.mark.parametrize("changes", [{"core_minutes": 10}, {"distributable": False}, {"tools": ()}])
def test_boards_help_only_with_long_nvcc_build(changes):
    request = submit_request(**{"tools": ("/usr/local/cuda/bin/nvcc",), **changes})
    schedule_open_builds(*create_shelf(3, [request]))
    assert list_leases(request) == []


def test_two_builds_of_one_class_divide_its_idle_boards():
    requests = [submit_cuda_request("a"), submit_cuda_request("b")]
    schedule_open_builds(*create_shelf(8, requests))
    hosts = [[get_builder(request), *(lease.host for lease in list_leases(request))] for request in requests]
    assert [len(names) for names in hosts] == [4, 4] and len({*hosts[0], *hosts[1]}) == 8


def test_non_distributable_build_gets_no_helper():
    request = submit_request(distributable=False)
    assert "pc: distcc cannot speed" in schedule_open_builds(
        create_board("nano", [request]), create_workstation()
    )
    assert load_build(request.key).assignment.leases == []


@pytest.mark.parametrize("seed", range(40))
def test_random_fleets_get_valid_assignments(seed):
    rng = random.Random(seed)
    requests = [submit_request(f"s{index}", os=rng.choice("xy")) for index in range(rng.randint(1, 4))]
    fleet = [
        create_workstation(f"pc{index}", memory=rng.choice([2, 8, 64])) for index in range(rng.randint(0, 2))
    ]
    for index in range(rng.randint(1, 8)):
        os = rng.choice("xy")
        requested = [
            request for request in requests if request.identity["class"]["os"] == os and rng.random() < 0.8
        ]
        builds = create_statuses(requested[0], "running") if requested and rng.random() < 0.2 else {}
        size = rng.choice([2, 4, 8]), rng.choice([4, 6]), rng.choice([5, 200])
        fleet.append(
            create_board(f"b{index}", requested, *size, os, in_use=rng.random() < 0.4, builds=builds)
        )
    schedule_open_builds(*fleet)
    hosts = {host.host: host for host in fleet}
    for request in requests:
        attached = [host for host in fleet if request.key in host.capacity["builds"]]
        eligible = attached or [
            host
            for host in fleet
            if request.key in host.requested_builds and host.capacity["disk"]["free"] > 100 * GIB
        ]
        assert bool(get_error(request)) == (not eligible)
        if eligible:
            builder = hosts[get_builder(request)]
            assert builder in eligible
            assert not builder.capacity["in_use"] or all(host.capacity["in_use"] for host in eligible)
    for host in fleet:
        leased_slots = [
            lease.slots for request in requests for lease in list_leases(request) if lease.host == host.host
        ]
        assert not leased_slots or host.is_build_host
        assert (
            sum(leased_slots) * BUILD.job_memory_bytes
            <= host.machine["memory_mb"] * MIB - SYSTEM_MEMORY_BYTES
        )


def test_cross_build_on_macos_requires_build_host_or_stored_result(tmp_path, monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    install_plan = InstallPlan("cpu", build=replace(BUILD, host_tools=("python=3.12",)))
    base = SimpleNamespace(facts={"os": "ubuntu"}, target=Target())
    without_build_host, with_build_host = (
        Settings({"boards_store": str(tmp_path), "groups": groups})
        for groups in ({}, {"build_hosts": ["pc"]})
    )
    with pytest.raises(ProvisioningError, match="A cross build needs Linux"):
        validate_cross_host("s", install_plan, base, without_build_host)
    validate_cross_host("s", install_plan, base, with_build_host)
    Store(tmp_path).ensure_entry(
        "build",
        create_build_requests("s", install_plan, [], base, without_build_host)[0].identity,
        lambda _: {},
    )
    validate_cross_host("s", install_plan, base, without_build_host)


def test_build_directory_allows_trailing_slash_and_rejects_space():
    assert get_build_directory(Settings({"boards_build_dir": "/mnt/usb/"})) == "/mnt/usb"
    with pytest.raises(ProvisioningError, match=r"boards_build_dir .* contains a space"):
        get_build_directory(Settings({"boards_build_dir": "/media/My Passport"}))


def test_later_round_leases_only_the_helper_memory_that_is_still_free():
    helper, first = create_workstation(memory=20), submit_request("a")
    schedule_open_builds(create_board("nano1", [first]), helper)
    second = submit_request("b")
    schedule_open_builds(create_board("nano2", [second]), helper)
    assert [lease.slots for request in (first, second) for lease in list_leases(request)] == [16, 3]
