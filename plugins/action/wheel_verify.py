# Copyright (c) The edgelab.boards maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Runs wheel_verify on the controller."""

from functools import partial
from pathlib import Path

from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase

from ..module_utils.core.errors import ProvisioningError
from ..module_utils.core.types import JsonObject
from ..plugin_utils.state.run import compute_once_per_run
from ..plugin_utils.verification.target import Target
from ..plugin_utils.verification.wheel import verify_wheel

ARGUMENT_SPEC = {
    "path": {"type": "path", "required": True},
    "target": {"type": "dict", "default": {}},
    "gpu_required": {"type": "bool"},
    "needs_tensorrt": {"type": "bool", "default": False},
}


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: JsonObject | None = None) -> JsonObject:
        super().run(tmp, task_vars)
        _, options = self.validate_argument_spec(ARGUMENT_SPEC)
        facts = (task_vars or {}).get("ansible_facts", {}).get("board", {})
        try:
            path = self._find_wheel(options["path"] or "")
            target = Target.from_options(options["target"] or {}, defaults=Target.from_facts(facts))
            result = _verify_once(path, target, options["needs_tensorrt"], options["gpu_required"])
        except ProvisioningError as error:
            return {"changed": False, "failed": True, "msg": str(error)}
        result["changed"] = False
        if result["problems"]:
            causes = " ".join(finding["message"] for finding in result["problems"])
            result.update(failed=True, msg=f"{path.name} is rejected. {causes}")
        return result

    def _find_wheel(self, option: str) -> Path:
        """Search for `option` like the copy module, then in the current directory."""
        name = option.strip()
        if not name:
            raise ProvisioningError("The path is empty.", "Specify a wheel on the controller.")
        try:
            return Path(self._find_needle("files", name))
        except AnsibleError:
            if Path(name).exists():
                return Path(name).absolute()
        raise ProvisioningError(
            f"There is no file {name} on the controller.",
            "Check the path. A wheel that is on a board, or behind a URL, has to be fetched first.",
        )


def _verify_once(path: Path, target: Target, needs_tensorrt: bool, gpu_required: bool | None) -> JsonObject:
    """Cache the result for boards with an equal `target`, until `path` changes or the run ends."""
    status = path.stat()
    file_signature = [str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    cache_key = ["wheel_verify", file_signature, target.to_json(), needs_tensorrt, gpu_required]
    verify = partial(verify_wheel, path, target, needs_tensorrt=needs_tensorrt, gpu_required=gpu_required)
    return compute_once_per_run(cache_key, verify).to_json()
