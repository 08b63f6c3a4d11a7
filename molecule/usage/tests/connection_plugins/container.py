"""A connection that is not ssh: commands run as root through the rig's container engine."""

import json
import os
import subprocess

from ansible.plugins.connection import ConnectionBase

DOCUMENTATION = """
name: container
short_description: Run commands in a rig board's container
description: For tests.
extends_documentation_fragment: [connection_pipelining]
"""


class Connection(ConnectionBase):
    transport = "container"
    has_pipelining = True

    def _connect(self):
        return self

    def exec_command(self, cmd, in_data=None, sudoable=True):
        command = [*json.loads(os.environ["CONTAINER_EXEC"]), "sh", "-c", cmd]
        process = subprocess.run(command, input=in_data or b"", capture_output=True)
        return process.returncode, process.stdout, process.stderr

    def put_file(self, in_path, out_path):
        with open(in_path, "rb") as source:
            self.exec_command(f"cat >{out_path}", source.read())

    def fetch_file(self, in_path, out_path):
        with open(out_path, "wb") as destination:
            destination.write(self.exec_command(f"cat {in_path}")[1])

    def close(self):
        pass
