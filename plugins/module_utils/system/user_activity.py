"""Detects whether a user is working on the board."""

import contextlib
import os
import pwd
import re
import time
from typing import Dict, List, NamedTuple

from ..core.commands import try_run
from ..core.files import read_text

PROC = "/proc"
# systemd gives services dynamic uids above this range.
MIN_USER_UID, MAX_USER_UID = 1000, 60000
PSEUDO_TERMINAL_MAJORS = range(136, 144)
# An automatic login is in use if one of its processes takes this share of a core.
MIN_BUSY_SHARE, SAMPLE_SECONDS = 0.25, 0.5

Session = Dict[str, str]


class Process(NamedTuple):
    pid: int
    uid: int
    name: str
    cgroup: str
    has_pseudo_terminal: bool
    cpu_seconds: float
    is_runnable: bool


def is_board_in_use() -> bool:
    return bool(describe_board_use())


def describe_board_use() -> str:
    """Return who is working on the board, or "" if nobody is. Ansible's own session has no terminal."""
    sessions = _list_local_sessions()
    automatic = [session for session in sessions if _is_unattended(session)]
    attended_users = {session["Name"] for session in sessions if session not in automatic}
    for user, line in re.findall(r"(?m)^(\S+) +(\S+)", try_run(["who"]).output):
        if line.startswith(("pts/", "ssh")) or user in attended_users:
            return f"{user} is logged in on {line}"
    # A desktop starts dozens of processes, in its session and under its user's service manager.
    units = [
        unit
        for session in automatic
        for unit in (f"/session-{session['Id']}.scope", f"/user@{session['User']}.")
    ]
    desktop = []
    for process in _list_processes():
        if any(unit in process.cgroup for unit in units):
            desktop.append(process)
        elif _is_user_process(process):
            return _describe_process(process)
    active = [process for process in desktop if process.has_pseudo_terminal] or _find_busy_processes(desktop)
    return _describe_process(active[0]) if active else ""


def _list_local_sessions() -> List[Session]:
    identifiers = re.findall(r"(?m)^ *(c?\d+) ", try_run(["loginctl", "list-sessions", "--no-legend"]).output)
    output = try_run(["loginctl", "show-session", *identifiers]).output if identifiers else ""
    sessions = [dict(re.findall(r"(?m)^(\w+)=(.*)", block)) for block in output.split("\n\n")]
    return [
        session
        for session in sessions
        if session.get("Class", "").startswith("user") and session.get("Type") in ("tty", "x11", "wayland", "mir")
        and session.get("Service") != "sshd" and session.get("State") != "closing"
    ]  # fmt: skip


def _is_unattended(session: Session) -> bool:
    """Return whether the image logged the user in at boot, and logind knows of no recent input."""
    # A console's automatic login runs `login -f`.
    leader = (read_text(f"{PROC}/{session.get('Leader')}/cmdline") or "").replace("\0", " ").split()
    is_automatic = session.get("Service", "").endswith("autologin") or (
        session.get("Service") == "login" and "-f" in leader
    )
    # Some desktops never report idleness, and then have no timestamp.
    has_recent_input = session.get("IdleHint") == "no" and session.get("IdleSinceHint", "0") != "0"
    return is_automatic and not has_recent_input


def _list_processes() -> List[Process]:
    processes = []
    for pid in sorted(map(int, filter(str.isdigit, os.listdir(PROC)))):
        # The process may end at any moment.
        with contextlib.suppress(OSError, IndexError):
            name, _, rest = (read_text(f"{PROC}/{pid}/stat") or "").partition("(")[2].rpartition(")")
            fields, uid = rest.split(), os.stat(f"{PROC}/{pid}").st_uid
            has_pseudo_terminal = os.major(int(fields[4])) in PSEUDO_TERMINAL_MAJORS
            cpu_seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
            cgroup = read_text(f"{PROC}/{pid}/cgroup") or ""
            name = name.encode("utf-8", "replace").decode()
            if fields[0] != "Z":
                processes.append(
                    Process(pid, uid, name, cgroup, has_pseudo_terminal, cpu_seconds, fields[0] == "R")
                )
    return processes


def _is_user_process(process: Process) -> bool:
    """Exclude the admin, service accounts, and the service manager that outlives a user's logout."""
    is_admin = process.uid == int(os.environ.get("SUDO_UID", 0))
    if is_admin or process.uid < MIN_USER_UID or f"/user@{process.uid}.service/init.scope" in process.cgroup:
        return False
    try:
        return not pwd.getpwuid(process.uid).pw_shell.endswith(("/nologin", "/false"))
    except KeyError:
        return process.uid <= MAX_USER_UID


def _find_busy_processes(processes: List[Process]) -> List[Process]:
    if not processes:
        return []
    limits = {process.pid: process.cpu_seconds + MIN_BUSY_SHARE * SAMPLE_SECONDS for process in processes}
    # On a loaded board a job gets less than that share, but it never sleeps.
    runnable_pids = {process.pid for process in processes if process.is_runnable}
    time.sleep(SAMPLE_SECONDS)
    return [
        process
        for process in _list_processes()
        if process.cpu_seconds > limits.get(process.pid, float("inf"))
        or (process.is_runnable and process.pid in runnable_pids)
    ]


def _describe_process(process: Process) -> str:
    user = f"uid {process.uid}"
    with contextlib.suppress(KeyError):
        user = pwd.getpwuid(process.uid).pw_name
    return f"{user} runs {process.name} as process {process.pid}"
