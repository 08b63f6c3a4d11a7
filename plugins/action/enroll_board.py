"""Enrolls a board that enroll_contact has reached."""

from ..module_utils.core.types import JsonObject
from ..plugin_utils.workflows.actions import BoardAction, BoardStep
from ..plugin_utils.workflows.enroll.steps import enroll_board


class ActionModule(BoardAction):
    def get_step(self, arguments: JsonObject) -> BoardStep:
        return BoardStep(lambda board, **_: enroll_board(board, self))
