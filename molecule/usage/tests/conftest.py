import pytest
import yaml
from faults.tests.fleet import ParsedRun


@pytest.fixture(scope="module")
def run_playbook(lab, tmp_path_factory):
    """Run a playbook, given by name or as a list of plays, on the hosts of `hosts` with their variables."""

    def run_on_hosts(hosts, *arguments, playbook="site", inventory=None, **options):
        directory = tmp_path_factory.mktemp("run")
        if not inventory:
            inventory = directory / "hosts.yml"
            inventory.write_text(yaml.safe_dump({"boards": {"hosts": hosts, "vars": {"swap_size": "16M"}}}))
        if isinstance(playbook, list):
            (directory / "play.yml").write_text(yaml.safe_dump(playbook))
        name = directory / "play.yml" if isinstance(playbook, list) else f"edgelab.boards.{playbook}"
        return ParsedRun(lab.playbook(name, *arguments, inventory=inventory, **options))

    return run_on_hosts
