"""How the playbooks scale with the number of boards."""

from collections.abc import Mapping

from rig.lab import Lab

from benchmarks.baseline import ANSIBLE_ENVIRONMENT
from benchmarks.provisioning import LABS
from benchmarks.timing import Cases, InvalidRunError, Timing, require_unchanged, time_command

FLEET_SIZES = (1, 20, 200)
HOSTS_FAILED_STATUS = 2


def time_playbook(
    lab: Lab,
    playbook: str,
    limit: str,
    variables: Mapping[str, object] | None = None,
    expected_status: int = 0,
) -> Timing:
    command = lab.create_playbook_command(
        f"edgelab.boards.{playbook}", limit, extra_vars=variables, env=ANSIBLE_ENVIRONMENT
    )
    return time_command(command.arguments, command.environment, expected_status)


def measure_cases() -> Cases:
    with Lab(LABS / "scale.yml") as lab:
        names = list(lab.boards)
        # Fills the store, so that no size pays for the downloads.
        time_playbook(lab, "build", f"--limit={names[0]}")
        for size in FLEET_SIZES:
            limit = f"--limit={','.join(names[:size])}"
            yield f"site, {size} fresh", time_playbook(lab, "site", limit)
            yield f"site, {size} converged", require_unchanged(time_playbook(lab, "site", limit))
            for playbook in ("audit", "build", "bundle", "enroll"):
                timing = time_playbook(lab, playbook, limit, {"bundle_file": lab.directory / "bundle.tar"})
                yield f"{playbook}, {size}", timing
            yield f"self_check, {size}", _time_self_check(lab, limit, size)
            yield f"remove, {size}", time_playbook(lab, "remove", limit, {"remove_stacks": "all"})


def _time_self_check(lab: Lab, limit: str, size: int) -> Timing:
    """Time every check. Each simulated Jetson fails, since it has no GPU."""
    timing = time_playbook(lab, "self_check", limit, expected_status=HOSTS_FAILED_STATUS)
    if timing.output.count("cause:  These assumptions do not hold") != size:
        raise InvalidRunError(f"Not every board was checked:\n{timing.output[-6000:]}")
    return timing
