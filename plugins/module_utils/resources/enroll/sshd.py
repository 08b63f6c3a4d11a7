"""Evaluates a configuration with sshd, and restarts the service."""

import tempfile
from typing import Dict, List

from ...core.commands import get_output_tail, try_run
from ...core.errors import ProvisioningError
from ..units import run_systemctl

CONFIG = "/etc/ssh/sshd_config"
UNIT = "ssh.service"


def get_effective_settings(config: str, user: str = "root") -> Dict[str, List[str]]:
    """Return the settings that sshd would apply to `user` with `config` as its configuration file."""
    with tempfile.NamedTemporaryFile() as file:
        file.write(config.encode("utf-8", "surrogateescape"))
        file.flush()
        status, output = try_run(["sshd", "-T", "-f", file.name, "-C", f"user={user},host=any,addr=0.0.0.0"])
    if status:
        raise ProvisioningError(
            f"sshd rejects its configuration: {get_output_tail(output.replace(file.name, CONFIG))}",
            "Correct it until `sudo sshd -t` is silent. sshd has been left running as it was.",
        )
    settings: Dict[str, List[str]] = {}
    for line in output.splitlines():
        name, _, value = line.partition(" ")
        settings.setdefault(name.lower(), []).append(value)
    return settings


def restart_service() -> None:
    """Restart sshd. Open sessions continue."""
    # Otherwise consecutive restarts would reach systemd's start limit, and leave sshd stopped.
    try_run(["systemctl", "reset-failed", UNIT])
    run_systemctl("try-restart", UNIT)
