"""systemd units that repeat a setting at every boot."""

import re
from functools import partial
from typing import List, NamedTuple, Optional, Sequence

from ..core.commands import run_command
from ..core.files import FileState, read_file_state, read_symlink, remove_path, replace_symlink, write_text
from .base import Step, create_diff

UNITS = "/etc/systemd/system"


class UnitState(NamedTuple):
    file: Optional[FileState]
    enabled: bool


def quote_command(command: Sequence[str]) -> str:
    """Return `command` as an ExecStart= value in which systemd expands nothing."""
    return " ".join(_quote_argument(argument).replace("$", "$$") for argument in command)


def _quote_argument(argument: str) -> str:
    if re.fullmatch(r"[\w/.=:+-]+", argument, re.ASCII):
        return argument
    escaped = re.sub(r"""[\\"'\x00-\x1f]""", lambda match: f"\\x{ord(match.group()):02x}", argument)
    return '"' + escaped.replace("%", "%%") + '"'


def render_boot_unit(description: str, service: Sequence[str], after: Sequence[str] = ()) -> str:
    """Return the text of a unit that runs once at boot. `service` has its Exec lines."""
    lines = ["# Managed by edgelab.boards.", "[Unit]", f"Description={description}"]
    lines += [f"After={unit}" for unit in after]
    lines += ["", "[Service]", "Type=oneshot", "RemainAfterExit=yes", *service]
    return "\n".join([*lines, "", "[Install]", "WantedBy=multi-user.target", ""])


def observe_unit(name: str) -> UnitState:
    return UnitState(read_file_state(f"{UNITS}/{name}"), read_symlink(_get_wants_symlink(name)) is not None)


def plan_unit(name: str, text: Optional[str], observed: UnitState, interrupted: bool) -> List[Step]:
    """Plan to install and enable the unit `name`, or to remove it if `text` is None. No step starts or stops it."""
    if text is None:
        is_present = observed.file or observed.enabled
        return [Step(f"remove {name}", partial(_remove_unit, name))] if is_present else []
    if observed == UnitState(FileState(text), True) and not interrupted:
        return []
    diff = create_diff(name, observed.file, FileState(text))
    return [Step(f"enable {name}", partial(_install_unit, name, text), diff)]


def run_systemctl(*arguments: str) -> None:
    run_command(["systemctl", *arguments])


def _get_wants_symlink(name: str) -> str:
    return f"{UNITS}/multi-user.target.wants/{name}"


def _install_unit(name: str, text: str) -> None:
    write_text(f"{UNITS}/{name}", text)
    replace_symlink(_get_wants_symlink(name), f"{UNITS}/{name}")
    run_systemctl("daemon-reload")


def _remove_unit(name: str) -> None:
    remove_path(_get_wants_symlink(name))
    remove_path(f"{UNITS}/{name}")
    run_systemctl("daemon-reload")
