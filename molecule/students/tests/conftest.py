import csv
import json
import subprocess

import pytest


class Course:
    """The class list, the students' keys, and the playbook runs of one term."""

    def __init__(self, lab, directory):
        self.lab, self.directory = lab, directory
        self.class_list, self.homes = directory / "class.csv", directory / "homes"

    def get_public_key(self, name):
        path = self.directory / name
        if not path.exists():
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
        return path.with_suffix(".pub").read_text().strip()

    def write_class_list(self, *rows):
        """Write as Excel does in a European locale. Each row has a username, a key, a name, a UID and boards."""
        with self.class_list.open("w", encoding="utf-8-sig", newline="") as stream:
            header = [["Edge AI, spring term"], [], ["Username", "Key", "Name", "UID", "Boards", "Grade"]]
            csv.writer(stream, delimiter=";").writerows([*header, *rows])

    def run_playbook(self, name, *arguments, hosts=None, limit=None, **variables):
        """A variable that is None is left unset."""
        inventory = self.directory / "hosts.json"
        inventory.write_text(json.dumps({"boards": {"hosts": hosts or {}}}))
        defaults = {"boards_students_file": self.class_list, "collect_directory": self.homes}
        return self.lab.playbook(
            f"edgelab.boards.{name}",
            f"--inventory={inventory}",
            *arguments,
            limit=limit,
            extra_vars={key: value for key, value in (defaults | variables).items() if value is not None},
        )

    def build_ssh_command(self, board, user, *arguments, key=None):
        """The key is named like the user by default. The admin's key is never offered."""
        return [
            *(
                "ssh",
                "-F",
                "none",
                "-i",
                self.directory / (key or user),
                "-oIdentitiesOnly=yes",
                "-oBatchMode=yes",
            ),
            *(f"-oUserKnownHostsFile={self.lab.access.known_hosts}", f"{user}@{self.lab[board].address}"),
            *arguments,
        ]

    def log_in(self, board, user, script="true", key=None, check=True):
        command = self.build_ssh_command(board, user, "bash -e", key=key)
        process = subprocess.run(command, input=script, capture_output=True, text=True, timeout=600)
        # A connection that sshd drops must not count as a denied login.
        assert "kex_exchange_identification" not in process.stderr
        assert not check or process.returncode == 0, process.stderr
        return process

    def can_log_in(self, board, user, key=None):
        return self.log_in(board, user, key=key, check=False).returncode == 0


@pytest.fixture(scope="module")
def course(lab, tmp_path_factory):
    # Debian 13's sshd blocks an address after a few failed logins, which these tests make on purpose.
    lab["board-01"].run(
        "echo PerSourcePenalties no >/etc/ssh/sshd_config.d/00-test.conf && systemctl restart ssh"
    )
    return Course(lab, tmp_path_factory.mktemp("course"))
