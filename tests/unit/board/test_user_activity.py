import os
import pwd
import shutil
import subprocess

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.core.commands import CommandResult
from ansible_collections.edgelab.boards.plugins.module_utils.system import user_activity
from ansible_collections.edgelab.boards.plugins.module_utils.system.user_activity import Process

ACCOUNTS = {
    1000: ("lab", "/bin/bash"),
    1001: ("ada", "/bin/bash"),
    1002: ("server", "/usr/sbin/nologin"),
    250_000: ("directory-user", "/bin/bash"),
}
DESKTOP = (
    "Id=1\nUser=1001\nName=ada\nClass=user\nType=x11\nService=gdm-autologin\nIdleHint=no\nIdleSinceHint=0\n"
)
DESKTOP_CGROUP = "0::/user.slice/user-1001.slice/session-1.scope"


def create_process(uid, cgroup="", has_pseudo_terminal=False, cpu_seconds=0):
    return Process(7, uid, "python3", cgroup, has_pseudo_terminal, cpu_seconds, is_runnable=False)


@pytest.fixture
def describe_use(monkeypatch):
    def get_account(uid):
        name, shell = ACCOUNTS[uid]
        return pwd.struct_passwd((name, "x", uid, uid, "", "/", shell))

    def describe(process, later_process=None, who="", session=""):
        outputs = {"who": who, "--no-legend": session and " 1 1001 ada seat0\n", "1": session}
        samples = iter([[process], [later_process or process]])
        monkeypatch.setattr(user_activity, "try_run", lambda command: CommandResult(0, outputs[command[-1]]))
        monkeypatch.setattr(user_activity, "_list_processes", lambda: next(samples))
        return user_activity.describe_board_use()

    monkeypatch.setenv("SUDO_UID", "1000")
    monkeypatch.setattr(pwd, "getpwuid", get_account)
    monkeypatch.setattr(user_activity, "SAMPLE_SECONDS", 0.01)
    return describe


@pytest.mark.parametrize("uid", [0, 999, 1000, 1002, 62583, 65534])
def test_service_or_admin_process_is_no_use(describe_use, uid):
    assert describe_use(create_process(uid)) == ""


@pytest.mark.parametrize(("uid", "user"), [(1001, "ada"), (250_000, "directory-user"), (1500, "uid 1500")])
def test_user_process_is_named(describe_use, uid, user):
    assert describe_use(create_process(uid)) == f"{user} runs python3 as process 7"


def test_remote_login_is_named(describe_use):
    assert (
        describe_use(create_process(0), who="lab  pts/0  2027-01-08 (10.0.0.1)\n")
        == "lab is logged in on pts/0"
    )


def test_automatic_login_is_use_only_with_signs_of_work(describe_use):
    idle, login = (
        create_process(1001, DESKTOP_CGROUP),
        {"who": "ada  :0  2027-01-08 (:0)\n", "session": DESKTOP},
    )
    assert describe_use(idle, **login) == ""
    assert describe_use(idle._replace(has_pseudo_terminal=True), **login) == "ada runs python3 as process 7"
    assert describe_use(idle, idle._replace(cpu_seconds=1), **login) == "ada runs python3 as process 7"
    runnable = idle._replace(is_runnable=True)
    assert describe_use(runnable, **login) == "ada runs python3 as process 7"
    assert describe_use(runnable, idle, **login) == ""
    assert (
        describe_use(create_process(1001, "0::/session-12.scope"), **login) == "ada runs python3 as process 7"
    )


@pytest.mark.parametrize(("old", "new"), [("gdm-autologin", "gdm-password"), ("SinceHint=0", "SinceHint=17")])
def test_manual_or_recently_used_desktop_is_use(describe_use, old, new):
    use = describe_use(create_process(0), who="ada  :0  2027-01-08\n", session=DESKTOP.replace(old, new))
    assert use == "ada is logged in on :0"


def test_list_processes_reads_real_process_with_parenthesis_in_name(tmp_path):
    program = shutil.copy("/bin/sh", tmp_path / "a) b")
    with subprocess.Popen([program], stdin=subprocess.PIPE, start_new_session=True) as child:
        (process,) = [process for process in user_activity._list_processes() if process.pid == child.pid]
    assert (process.name, process.uid, process.has_pseudo_terminal) == ("a) b", os.getuid(), False)
