"""Takes the board's snapshot, and stops the board unchanged if anything is wrong."""

from ..module_utils.core.types import JsonObject
from ..plugin_utils.state.host import Phase
from ..plugin_utils.workflows.actions import BoardAction, BoardStep
from ..plugin_utils.workflows.preflight import start_workflow


class ActionModule(BoardAction):
    def get_step(self, arguments: JsonObject) -> BoardStep:
        return BoardStep(lambda board, **_: start_workflow(board, self._task.tags), (Phase.PREFLIGHT,))
