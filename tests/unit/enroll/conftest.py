import subprocess

import pytest


@pytest.fixture
def generate_key(tmp_path):
    """A function that generates the key pair `name` in tmp_path, and returns its public key without a comment."""

    def generate_key_pair(name, key_type="ed25519", passphrase=""):
        subprocess.run(
            ["ssh-keygen", "-q", "-t", key_type, "-N", passphrase, "-f", tmp_path / name], check=True
        )
        return " ".join((tmp_path / f"{name}.pub").read_text().split()[:2])

    return generate_key_pair
