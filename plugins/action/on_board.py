"""Runs the public modules that meta/runtime.yml routes here."""

from functools import partial

from ..module_utils.core.types import JsonObject
from ..plugin_utils.workflows.actions import BoardAction, BoardStep
from ..plugin_utils.workflows.public_modules import run_module


class ActionModule(BoardAction):
    def get_step(self, arguments: JsonObject) -> BoardStep:
        return BoardStep(partial(run_module, self._task.action.rpartition(".")[2]))
