"""boards_files against stock `copy` and against rsync. Each round delivers everything to an empty board."""

import os
import random
import shlex
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from rig.lab import Lab

from benchmarks.baseline import ANSIBLE_ENVIRONMENT, HERE, close_connections
from benchmarks.provisioning import LABS
from benchmarks.timing import MAX_PROCESS_MB, ROUND_COUNT, InvalidRunError, Samples, Timing, time_command

BLOCK_BYTES = 2**20
DESTINATIONS = {"collection": "/opt/edgelab/files/data", "copy": "/opt/baseline", "rsync": "/opt/baseline"}
_DIGEST_SCRIPT = "find . -type f -print0 | LC_ALL=C sort -z | xargs -0 cksum | cksum"


class Workload(NamedTuple):
    file_count: int
    file_bytes: int


WORKLOADS = {
    "small_files": Workload(200, 4096),
    "many_files": Workload(20_000, 4096),
    "large_file": Workload(1, 5 * 10**9),
}


def write_files(directory: Path, workload: Workload) -> None:
    """Write incompressible files with distinct content, a hundred in each directory."""
    rng = random.Random(0)
    for index in range(workload.file_count):
        path = directory / str(index // 100) / str(index)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as stream:
            for offset in range(0, workload.file_bytes, BLOCK_BYTES):
                stream.write(rng.randbytes(min(BLOCK_BYTES, workload.file_bytes - offset)))


def time_side(lab: Lab, side: str, directory: Path) -> Timing:
    """Time one command, with its login. Like the collection, rsync ends with the files on the disk."""
    board, source = lab["board"], directory / "data"
    board.run(
        "rm -rf /opt/baseline /opt/edgelab/files /opt/edgelab/trees /var/lib/edgelab/records/files.json; "
        f"{'install -d -o lab /opt/baseline;' if side == 'rsync' else ''} sync"
    )
    if side == "rsync":
        ssh = shlex.join(["ssh", "-F", str(lab.access.ssh_config)])
        rsync = ["rsync", "-a", "-e", ssh, f"{source}/", f"lab@{board.address}:/opt/baseline/"]
        return time_command(["sh", "-c", f"{shlex.join(rsync)} && sync"], os.environ)
    playbook = "edgelab.boards.site" if side == "collection" else HERE / "copy.yml"
    variables = (
        {"boards_files": {"data": str(source)}} if side == "collection" else {"baseline_source": source}
    )
    command = lab.create_playbook_command(
        playbook,
        extra_vars={**variables, "base_packages": ["rsync"]},
        store=directory / "store",
        env={**ANSIBLE_ENVIRONMENT, "ANSIBLE_SSH_CONTROL_PATH_DIR": str(directory / "connections")},
    )
    try:
        return time_command(command.arguments, command.environment)
    finally:
        close_connections(directory / "connections")


def measure_sides(workload: Workload, sides: Sequence[str]) -> Samples:
    samples: Samples = {side: [] for side in sides}
    with Lab(LABS / "files.yml") as lab, tempfile.TemporaryDirectory(prefix="bench") as temporary:
        directory = Path(temporary)
        write_files(directory / "data", workload)
        expected = time_command(["sh", "-c", f"cd {directory}/data && {_DIGEST_SCRIPT}"]).output
        # As in the other rows, a first run fills the store. It also installs rsync on the board.
        # Stock copy takes minutes, and is measured once.
        repeated = [side for side in sides if side != "copy"]
        for index, side in enumerate(["collection", *sides, *repeated * (ROUND_COUNT - 1)]):
            timing = time_side(lab, side, directory)
            label = side if index else "collection, with a new board and an empty store"
            print(f"  {label}: {timing.seconds:.2f} s, {timing.peak_mb:.0f} MB", flush=True)
            if lab["board"].run(f"cd {DESTINATIONS[side]} && {_DIGEST_SCRIPT}").stdout != expected:
                raise InvalidRunError(f"{side} did not deliver the same files.")
            if side == "collection" and timing.peak_mb > MAX_PROCESS_MB:
                raise InvalidRunError(f"The collection used more than {MAX_PROCESS_MB} MB.")
            samples[side] += [timing.seconds] if index else []
    return samples
