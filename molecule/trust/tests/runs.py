"""Playbook runs with several inventory aliases per board, so that one run covers many cases."""

import json
import shlex
import shutil
from typing import NamedTuple

import yaml

from tools.cache import CHECKOUT

SOURCE_DIRECTORY = CHECKOUT / "molecule/build/source"
# Its build fetches nothing but the archive.
VERSION = (SOURCE_DIRECTORY / "VERSION_NUMBER").read_text().strip()


class ReportedRun(NamedTuple):
    rc: int
    output: str
    # Each host's entry in report.json.
    boards: dict

    def get_error_text(self, host):
        return " ".join(f"{error['cause']} {error['remedy']}" for error in self.boards[host]["problems"])


def create_host_alias(lab, board, **variables):
    connection = yaml.safe_load(lab.access.inventory.read_text())["all"]["hosts"][board]
    return {**connection, "ansible_become_password": lab.access.password, **variables}


def run_on_hosts(lab, hosts, *arguments, playbook="site", **options):
    inventory = lab.directory / "aliases.yml"
    inventory.write_text(yaml.safe_dump({"boards": {"hosts": hosts}}))
    return run_with_inventory(lab, inventory, *arguments, playbook=playbook, **options)


def run_with_inventory(lab, inventory, *arguments, playbook="site", **options):
    report_path = lab.directory / "reports" / playbook / "report.json"
    report_path.unlink(missing_ok=True)
    result = lab.playbook(f"edgelab.boards.{playbook}", *arguments, inventory=inventory, **options)
    assert report_path.exists(), result.output
    boards = json.loads(report_path.read_text())["boards"]
    return ReportedRun(result.rc, result.output, {board["host"]: board for board in boards})


def create_failing_source(directory, error_message):
    """Create a fake onnxruntime source archive in `directory` whose build fails with `error_message`."""
    source = directory / "source"
    shutil.rmtree(source, ignore_errors=True)
    shutil.copytree(SOURCE_DIRECTORY, source)
    (source / "build.sh").write_text(f"echo {shlex.quote(f'error: {error_message}')} as $(id -un); exit 1\n")
    return shutil.make_archive(str(source), "tar", directory, source.name)
