"""Fills the options whose variables are unset from a resource's record, so that omitting one changes nothing.

The board does this itself. No recorded option steers the controller, and a proxy's password stays on the board.
"""

from typing import Callable, Dict, List, NamedTuple, Optional

from ..core.types import JsonObject, NotRequired, TypedDict

# The key of an Inheritance in a desired state. It is never recorded.
INHERIT = "inherit"
# The key of the last applied preset in a record's saved state.
PRESET = "preset"
# The key in a record's saved state that is set from the first step of a removal. Such a record supplies no values.
REMOVING = "removing"


class Preset(TypedDict):
    """A variable such as boards_performance, which supplies the values of several unset `options`."""

    value: str
    options: List[str]


class Inheritance(TypedDict):
    # Maps each unset option to its variable. The desired state has the option's default.
    options: Dict[str, str]
    # Some option has an explicit value other than its default, which must be recorded even if it needs no step.
    is_customized: bool
    preset: NotRequired[Preset]
    is_removal: NotRequired[bool]


class StackInputs(TypedDict):
    """The variables with which a stack was installed. Its record stores them."""

    # Every variable that its recipe read. Those with an explicit value are also in `values` or `digests`.
    names: List[str]
    values: Dict[str, str]
    digests: Dict[str, str]
    # The checksums of the controller's files that the variables name.
    files: List[str]


class CompletedState(NamedTuple):
    desired_state: JsonObject
    # The unset variables whose recorded values differ from their defaults.
    inherited_variables: List[str]
    is_customized: bool
    preset: Optional[str]
    is_removal: bool


def mark_as_removal(desired_state: JsonObject) -> JsonObject:
    """Return a desired state that no later run inherits, even if its record is never deleted."""
    return {**desired_state, INHERIT: Inheritance(options={}, is_customized=False, is_removal=True)}


def complete_desired_state(
    desired_state: JsonObject, read_recorded: Callable[[], JsonObject], saved_state: JsonObject
) -> CompletedState:
    """Return `desired_state` without INHERIT, and with the recorded value of each unset option."""
    state = dict(desired_state)
    inheritance: Inheritance = state.pop(INHERIT, {"options": {}, "is_customized": False})
    preset, is_removal = inheritance.get("preset"), inheritance.get("is_removal", False)
    recorded_preset = None if is_removal else saved_state.get(PRESET)
    # A preset applies once. Repeating it does not undo an option that was set since.
    replaced = preset["options"] if preset and preset["value"] != recorded_preset else []
    recorded = read_recorded() if inheritance["options"] and REMOVING not in saved_state else {}
    variables = []
    for option, variable in inheritance["options"].items():
        if option in recorded and option not in replaced and recorded[option] != state[option]:
            state[option] = recorded[option]
            variables.append(variable)
    value = preset["value"] if preset else recorded_preset
    return CompletedState(state, variables, inheritance["is_customized"], value, is_removal)


def describe_inherited(variables: List[str]) -> List[str]:
    """Return the note for the table of boards, if there are any `variables`."""
    return [f"Unset, and kept from an earlier run: {', '.join(sorted(variables))}."] if variables else []
