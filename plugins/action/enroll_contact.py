"""Checks the board's host key, finds a login, and records the board's identity."""

from ..module_utils.core.types import JsonObject
from ..plugin_utils.state.host import Phase
from ..plugin_utils.workflows.actions import BoardAction, BoardStep
from ..plugin_utils.workflows.enroll.steps import contact_board


class ActionModule(BoardAction):
    def get_step(self, arguments: JsonObject) -> BoardStep:
        return BoardStep(lambda board, **_: contact_board(board, self), (Phase.CONTACT, Phase.ENROLLMENT))
