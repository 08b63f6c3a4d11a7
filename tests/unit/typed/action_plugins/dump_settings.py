"""Reads a host's variables as preflight does, without a connection, and writes the result to a file."""

import json
import os
from pathlib import Path

from ansible_collections.edgelab.boards.plugins.module_utils.core.errors import ProvisioningError
from ansible_collections.edgelab.boards.plugins.plugin_utils.core.errors import raise_errors
from ansible_collections.edgelab.boards.plugins.plugin_utils.settings.desired_state import (
    get_desired_state,
    get_resource_options,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.settings.unknown_names import find_unknown_names
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.catalog import RECIPES
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.selection import (
    get_extra_requirements,
    get_requested_stacks,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.store.store import Store
from ansible_collections.edgelab.boards.plugins.plugin_utils.workflows.actions import FleetAction


def parse_settings(settings):
    raise_errors(find_unknown_names(settings.variables))
    plan = RECIPES["onnxruntime"].create_plan(json.loads(os.environ["FACTS"]), settings)
    values = {
        "boards_stacks": get_requested_stacks(settings),
        "boards_store": str(Store.from_settings(settings).root),
        "python_env_packages": get_extra_requirements(settings),
        "ort_build_version": plan.version,
        "ort_build_wheel": plan.wheel and plan.wheel.file and str(plan.wheel.file.resolve()),
    }
    for kind, options in get_resource_options(settings).items():
        desired_state = get_desired_state(kind, settings, {})
        values.update({option.variable: desired_state[name] for name, option in options.items()})
    return values


class ActionModule(FleetAction):
    def execute(self, settings):
        try:
            result = parse_settings(settings)
        except ProvisioningError as error:
            result = {"error": str(error)}
        Path(os.environ["RESULT_DIRECTORY"], settings.variables["inventory_hostname"]).write_text(
            json.dumps(result)
        )
        return {"changed": False}
