"""What students find at login: the login message, edgelab-jupyter, and access to devices."""

import contextlib
import grp
import os
import pwd
import stat
from functools import partial
from typing import Dict, List, NamedTuple, Optional, Tuple

from ...core.commands import run_command, try_run
from ...core.errors import ProvisioningError
from ...core.files import FileStates, read_file_state
from ...core.types import JsonObject, TypedDict
from ..base import RemovalPlan, Resource, Step, plan_files
from ..enroll.users import find_account
from ..login import GPU_GROUPS
from ..units import run_systemctl
from .devices import DEVICE_CLASSES, NODE_MODE, RULES, find_nodes, list_denied_nodes, render_rules
from .tools import render_tools

# On a Jetson, it runs a login prompt on the header's UART, and resets that node's permissions.
SERIAL_CONSOLE = "nvgetty.service"
# The gid and the mode.
Permissions = Tuple[int, int]


class AccessDesiredState(TypedDict):
    students: List[str]
    devices: List[str]


class AccessSavedState(TypedDict, total=False):
    # What this resource created or changed: paths, groups, each group's members, and nodes as they were.
    files: List[str]
    groups: List[str]
    members: Dict[str, List[str]]
    nodes: Dict[str, Permissions]
    has_disabled_console: bool


class AccessState(NamedTuple):
    files: FileStates
    accounts: List[pwd.struct_passwd]
    groups: Dict[str, Optional[grp.struct_group]]
    # The device class of each node that is requested.
    nodes: Dict[str, str]
    permissions: Dict[str, Permissions]
    is_console_enabled: bool


class StudentAccess(Resource[AccessDesiredState, AccessSavedState, AccessState]):
    name = "student_access"

    @classmethod
    def plan_removal(cls, saved_state: AccessSavedState, instance: str) -> RemovalPlan:
        return RemovalPlan(AccessDesiredState(students=[], devices=[]))

    def _render_files(self) -> FileStates:
        """Return the desired files. One that the record does not list is never deleted."""
        files = {
            **render_tools(bool(self.desired_state["students"])),
            RULES: render_rules(self.desired_state["devices"]),
        }
        return {
            path: file for path, file in files.items() if file or path in self.saved_state.get("files", [])
        }

    def _list_requested_groups(self) -> List[str]:
        return sorted({DEVICE_CLASSES[name].group for name in self.desired_state["devices"]})

    def observe(self) -> AccessState:
        devices = self.desired_state["devices"]
        nodes = find_nodes(devices)
        statuses = {
            path: os.lstat(path)
            for path in [*nodes, *self.saved_state.get("nodes", {})]
            if os.path.exists(path)
        }
        group_names = {*self._list_requested_groups(), *self.saved_state.get("members", {})}
        return AccessState(
            {path: read_file_state(path) for path in self._render_files()},
            # login_settings reports a missing account.
            list(filter(None, map(find_account, self.desired_state["students"] if devices else []))),
            {name: _find_group(name) for name in sorted(group_names)},
            nodes,
            {path: (status.st_gid, stat.S_IMODE(status.st_mode)) for path, status in statuses.items()},
            "serial" in devices
            and try_run(["systemctl", "is-enabled", SERIAL_CONSOLE]).output.strip() == "enabled",
        )

    def plan(self, observed: AccessState) -> List[Step]:
        files = self._render_files()
        steps = self._plan_console(observed) + self._plan_grants(observed) + plan_files(files, observed.files)
        if files.get(RULES) != observed.files.get(RULES) or (self.record.unfinished and RULES in files):
            steps.append(
                Step("reload udev's rules", partial(_reload_rules, "gpio" in self.desired_state["devices"]))
            )
        steps += self._plan_nodes(observed) + self._plan_revocations(observed)
        # Only after a change, since opening a serial port resets some of the devices behind it.
        if observed.accounts and observed.nodes and (steps or self.record.unfinished):
            account = observed.accounts[0]
            check = partial(_validate_access, account, list(observed.nodes))
            steps.append(Step(f"check that {account.pw_name} can open the devices", check))
        return steps

    def _plan_console(self, observed: AccessState) -> List[Step]:
        if observed.is_console_enabled:
            return [
                Step(f"disable {SERIAL_CONSOLE}", partial(run_systemctl, "disable", "--now", SERIAL_CONSOLE))
            ]
        if self.saved_state.get("has_disabled_console") and "serial" not in self.desired_state["devices"]:
            return [Step(f"enable {SERIAL_CONSOLE}", self._enable_console)]
        return []

    def _list_missing_members(self, observed: AccessState, name: str) -> List[str]:
        # login_settings manages the GPU's groups.
        if name in GPU_GROUPS:
            return []
        group = observed.groups[name]
        return [
            account.pw_name
            for account in observed.accounts
            if not group or account.pw_name not in group.gr_mem
        ]

    def _plan_grants(self, observed: AccessState) -> List[Step]:
        steps = []
        for name in self._list_requested_groups():
            if not observed.groups[name]:
                steps.append(
                    Step(f"create the group {name}", partial(run_command, ["groupadd", "--system", name]))
                )
            missing = self._list_missing_members(observed, name)
            if missing:
                steps.append(
                    Step(f"add {', '.join(missing)} to {name}", partial(_update_members, name, missing, []))
                )
        return steps

    def _list_closed_nodes(self, observed: AccessState) -> Dict[str, str]:
        """Return the group for each requested node that this group cannot open."""
        closed = {}
        for path, device in observed.nodes.items():
            name = DEVICE_CLASSES[device].group
            group, (gid, mode) = observed.groups[name], observed.permissions[path]
            if not (group and gid == group.gr_gid and mode & NODE_MODE == NODE_MODE):
                closed[path] = name
        return closed

    def _plan_nodes(self, observed: AccessState) -> List[Step]:
        """udev applies the rules to a node when it appears, so those that are present are changed here."""
        steps = [
            Step(f"give {path} to {group}", partial(_grant_node, path, group))
            for path, group in self._list_closed_nodes(observed).items()
        ]
        return steps + [
            Step(f"restore the permissions of {path}", partial(self._restore_node, path))
            for path in self.saved_state.get("nodes", {})
            if path in observed.permissions and path not in observed.nodes
        ]

    def _plan_revocations(self, observed: AccessState) -> List[Step]:
        return [
            Step(f"remove the students from {name}", partial(self._revoke_group, name))
            for name in self.saved_state.get("members", {})
            if name not in self._list_requested_groups()
        ]

    def record_intent(self, observed: AccessState) -> None:
        saved = self.saved_state
        saved["files"] = sorted(self._render_files())
        saved["has_disabled_console"] = saved.get("has_disabled_console") or observed.is_console_enabled
        for name in self._list_requested_groups():
            members = saved.setdefault("members", {})
            members[name] = sorted({*members.get(name, []), *self._list_missing_members(observed, name)})
            if not observed.groups[name]:
                saved["groups"] = sorted({*saved.get("groups", []), name})
        for path in self._list_closed_nodes(observed):
            saved.setdefault("nodes", {}).setdefault(path, observed.permissions[path])

    def _enable_console(self) -> None:
        run_systemctl("enable", "--now", SERIAL_CONSOLE)
        self.saved_state["has_disabled_console"] = False

    def _restore_node(self, path: str) -> None:
        _set_permissions(path, *self.saved_state["nodes"][path])
        del self.saved_state["nodes"][path]

    def _revoke_group(self, name: str) -> None:
        with contextlib.suppress(KeyError):
            remaining = _update_members(name, [], self.saved_state["members"][name])
            if name in self.saved_state.get("groups", []) and not remaining:
                run_command(["groupdel", name])
        self.saved_state["groups"] = [group for group in self.saved_state.get("groups", []) if group != name]
        del self.saved_state["members"][name]

    def describe(self, observed: AccessState) -> JsonObject:
        absent = [name for name in self.desired_state["devices"] if name not in observed.nodes.values()]
        return {"notes": [f"This board has no device node for: {', '.join(absent)}."] if absent else []}


def _find_group(name: str) -> Optional[grp.struct_group]:
    try:
        return grp.getgrnam(name)
    except KeyError:
        return None


def _update_members(group: str, added: List[str], removed: List[str]) -> List[str]:
    """Change the members in one command, however large the class. Return the new members."""
    current = grp.getgrnam(group).gr_mem
    members = [name for name in dict.fromkeys([*current, *added]) if name not in removed]
    if members != current:
        run_command(["gpasswd", "--members", ",".join(members), group])
    return members


def _set_permissions(path: str, gid: int, mode: int) -> None:
    os.chown(path, -1, gid)
    os.chmod(path, mode)


def _grant_node(path: str, group: str) -> None:
    _set_permissions(path, grp.getgrnam(group).gr_gid, NODE_MODE)


def _reload_rules(has_gpio: bool) -> None:
    # Where udev does not run, the rules apply from the next boot.
    try_run(["udevadm", "control", "--reload-rules"])
    if has_gpio:
        try_run(["udevadm", "trigger", "--action=add", "--subsystem-match=gpio", "--subsystem-match=pwm"])


def _validate_access(account: pwd.struct_passwd, nodes: List[str]) -> None:
    denied = list_denied_nodes(account, nodes)
    if denied:
        raise ProvisioningError(
            f"{account.pw_name} cannot open {', '.join(denied)}.",
            "Find the udev rule or service that restricts it, or remove its class from boards_student_devices.",
        )
