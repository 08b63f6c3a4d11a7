"""The controller's client for on_board/driver.py."""

import functools
import importlib
import json
import pkgutil
import subprocess

from interruptions.fleet import parse_trace
from rig.engine import DOCKER

from plugins.module_utils import resources
from plugins.module_utils.operations.dispatch import converge_resource
from plugins.module_utils.resources.base import Resource
from plugins.plugin_utils.board.transport import get_import_name


class CallFailedError(Exception):
    """A call was killed, or raised a ProvisioningError."""

    def __init__(self, reason, missing_checksums=()):
        super().__init__(reason)
        self.missing_checksums = missing_checksums


@functools.cache
def load_resource_classes():
    """Return every subclass of Resource by name, including enroll's, which no catalog lists."""
    for module in pkgutil.walk_packages(resources.__path__, f"{resources.__name__}."):
        importlib.import_module(module.name)
    return {cls.name: cls for cls in Resource.__subclasses__()}


class DriverClient:
    def __init__(self, board):
        self.board = board
        self.process = None

    def start(self):
        driver = ["python3", "-B", "/srv/faults/driver.py"]
        command = [*DOCKER, "exec", "--interactive", self.board.container, *driver]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.arm_fault()

    def stop(self):
        self.process.communicate("")

    def send_command(self, *command):
        print(json.dumps(command), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def arm_fault(self, point=None, fault="kill"):
        """Clear the trace, and inject `fault` at `point`, if there is one."""
        self.send_command("arm", point.target if point else "", fault)

    def has_fired(self):
        return self.send_command("trace")["fired"]

    def list_points(self):
        """Return the points that were executed since `arm_fault`."""
        return parse_trace(self.send_command("trace")["trace"])

    def call_function(self, function, *args):
        """Call `function`, of module_utils, on the board."""
        return self._call_in_child("function", get_import_name(function), args)

    def converge_resource(self, resource_name, desired_state):
        """Like Board.converge, upload the files that the board reports missing, and call again."""
        arguments = get_import_name(load_resource_classes()[resource_name]), desired_state, False
        try:
            return self.call_function(converge_resource, *arguments, None)
        except CallFailedError as error:
            if not error.missing_checksums:
                raise
            upload_archive = self.send_command("pack", error.missing_checksums)
        return self.call_function(converge_resource, *arguments, upload_archive)

    def try_run_shell(self, script):
        """Return the exit status and the output of `script`."""
        return self._call_in_child("shell", script)

    def run_shell(self, script):
        status, output = self.try_run_shell(script)
        assert status == 0, output
        return output

    def _call_in_child(self, *call):
        response = self.send_command("call", *call)
        assert "traceback" not in response, response["traceback"]
        if "killed" in response:
            raise CallFailedError("The call was killed.")
        if "error" in response:
            _, cause, _, details = response["error"]
            raise CallFailedError(cause, details.get("needs", ()))
        return response["result"]
