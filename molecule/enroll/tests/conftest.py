import contextlib
import json
import secrets
import subprocess
import threading
from pathlib import Path

import pytest
import yaml
from ansible.parsing.vault import VaultLib, VaultSecret


@pytest.fixture
def run_enroll(lab, tmp_path):
    """Run enroll with only the passwords provided. Bytes values in `vault` are encrypted individually."""
    vault_password = tmp_path / "vault-password"
    vault_password.write_text(secrets.token_hex(8))
    cipher = VaultLib([("default", VaultSecret(vault_password.read_bytes()))])

    class Dumper(yaml.SafeDumper):
        pass

    # The bytes type marks the values to encrypt.
    Dumper.add_representer(
        bytes, lambda dumper, value: dumper.represent_scalar("!vault", cipher.encrypt(value).decode(), "|")
    )

    def run_playbook(*arguments, vault=None, hosts=None, **options):
        (tmp_path / "vault.yml").write_text(yaml.dump(vault or {}, Dumper=Dumper))
        (tmp_path / "hosts.json").write_text(json.dumps({"boards": {"hosts": hosts or {}}}))
        return lab.playbook(
            "edgelab.boards.enroll",
            f"--inventory={tmp_path / 'hosts.json'}",
            f"--extra-vars=@{tmp_path / 'vault.yml'}",
            f"--vault-password-file={vault_password}",
            *arguments,
            sudo_password=False,
            timeout=400,
            **options,
        )

    return run_playbook


@pytest.fixture
def is_sudo_password(lab):
    def is_accepted(board, user, password):
        process = lab[board].run(f"runuser -u {user} -- sudo -kS true", check=False, stdin=f"{password}\n")
        return process.returncode == 0

    return is_accepted


@pytest.fixture
def get_auth_methods(lab):
    def query_methods(board):
        options = [
            "-oPreferredAuthentications=none",
            "-oStrictHostKeyChecking=no",
            "-oUserKnownHostsFile=/dev/null",
        ]
        command = ["ssh", "-F", "none", *options, f"lab@{lab[board].address}", "true"]
        return (
            subprocess.run(command, capture_output=True, text=True).stderr.rpartition("(")[2].strip(").\r\n")
        )

    return query_methods


@pytest.fixture
def watch_processes():
    """Sample the arguments and environment of every process, including the boards'."""

    @contextlib.contextmanager
    def sample_in_background():
        samples, stop_event = set(), threading.Event()

        def sample_processes():
            while not stop_event.wait(0.05):
                for process in Path("/proc").glob("[0-9]*"):
                    for name in ("cmdline", "environ"):
                        with contextlib.suppress(OSError):
                            samples.add((process / name).read_bytes().decode(errors="replace"))

        thread = threading.Thread(target=sample_processes)
        thread.start()
        try:
            yield samples
        finally:
            stop_event.set()
            thread.join()

    return sample_in_background
