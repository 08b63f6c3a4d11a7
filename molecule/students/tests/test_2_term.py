"""One term, in order, over real SSH logins. Later tests rely on the boards that earlier ones leave."""

import re
import shlex
import subprocess
import tarfile
import textwrap
from pathlib import Path

import pytest

BOARDS = ("nano", "board-01")
# /dev/null's numbers, so that opening them is harmless.
DEVICE_NODES = "/dev/gpiochip0 /dev/i2c-1 /dev/spidev0.0 /dev/ttyTHS1 /dev/video0 /dev/snd/controlC0"
LIST_HOMES = r"""
cd /home; find ada cy 2027001 \( -name .ssh -o -name .cache -o -name venv \) -prune -o \
  -type f -size -9M -printf '%p %m %u %U:%G %s ' -exec sh -c 'md5sum <"$1"' sh {} \; -o \
  -type d -printf '%p %m %u %U:%G\n' -o -printf '%p %y %m %u %U:%G %s %l\n' | sort
"""
FILL_HOME = r"""
echo 'alias ll="ls -l"' >>.bashrc
mkdir -p project/data project/frozen .cache/pip; echo wheel >.cache/pip/cached; echo 'print(1)' >project/main.py
echo final >project/frozen/report; chmod 555 project/frozen; chmod 750 project/main.py; ln project/main.py hardlink
mkdir -p venv/lib/python3.6 venv/bin; touch venv/pyvenv.cfg venv/lib/python3.6/big.so venv/bin/activate
"""
FILL_HOSTILE_HOME = r"""
ln -s /etc/shadow shadow; ln -s /home/ada neighbour; ln -s ../../.. up; mkfifo fifo
truncate -s 100G sparse; echo end >>sparse
echo one >$'two\nlines'; echo two >./--checkpoint=1; echo three >$'\xff\\n'; mkdir $'dir\n..'; echo four >$'dir\n../x'
"""


def get_row(run, host):
    """Return the table lines of `host`, joined into one."""
    return " ".join(re.search(rf"(?m)^{host} .*(\n .*)*", run.output.rpartition("\nBOARD ")[2])[0].split())


def list_rows(course, ada_key="ada"):
    return {
        "ada": ["Ada", course.get_public_key(ada_key), "Lovelace; Ada"],
        "bo": ["bo", course.get_public_key("bo")],
        # Wrapped by e-mail, and with a second key.
        "cy": ["cy", textwrap.fill(course.get_public_key("cy"), 40) + " " + course.get_public_key("cy-2")],
        "2027001": ["2027001", course.get_public_key("2027001"), "张伟", "20001", "nano"],
        "student": ["student", course.get_public_key("student")],
    }


def list_archives(course):
    return {str(path.relative_to(course.homes)): path.read_bytes() for path in course.homes.rglob("*.tar.gz")}


@pytest.fixture(scope="module")
def first_enrollment(lab, course):
    lab["nano"].run("useradd -m -G sudo nvidia; echo nvidia:nvidia | chpasswd; useradd -m -G video tutor")
    lab["nano"].run("echo 'tutor ALL=(root) /bin/sh' >/etc/sudoers.d/tutor")
    key = course.get_public_key("intruder")
    invalid_rows = [["dee", key[:60]], ["eve", "see my e-mail"], ["lab", key], ["root", key], ["video", key]]
    privileged_rows = [[name, key, "", "", "nano"] for name in ("nvidia", "tutor")]
    course.write_class_list(*list_rows(course).values(), *invalid_rows, *privileged_rows)
    return course.run_playbook(
        "enroll", boards_students=["flo"], enroll_students={"Flo": {"keys": key}, "gus": {"keys": key}}
    )


def test_every_invalid_row_is_named_and_the_others_are_enrolled(lab, course, first_enrollment):
    assert first_enrollment.rc != 0
    for board in BOARDS:
        row = get_row(first_enrollment, board)
        assert (
            "line 11: the key of dee contains a truncated" in row
            and "line 12: the key of eve is neither" in row
        )
        assert all(course.can_log_in(board, name) for name in ("ada", "bo", "cy", "student"))
    assert course.can_log_in("nano", "cy", key="cy-2")
    assert course.log_in("nano", "2027001", "getent passwd $(id -u)").stdout.startswith(
        "2027001:x:20001:20001:张伟:"
    )
    assert lab["board-01"].run("grep -cE '^(2027001|dee|eve|flo):' /etc/passwd", check=False).stdout == "0\n"


def test_student_never_gets_a_privileged_account(course, first_enrollment):
    row = get_row(first_enrollment, "nano")
    for name in ("nvidia", "tutor"):
        assert f"The existing account {name} can become root through sudo" in row
    assert "root is a system account" in row and "video cannot be created: a group has that name" in row
    assert not any(
        course.can_log_in("nano", name, key="intruder") for name in ("nvidia", "tutor", "lab", "root")
    )


def test_entries_without_effect_are_named(first_enrollment):
    row = get_row(first_enrollment, "board-01")
    assert "has Flo, but the student is listed as flo" in row and "lab has the name of ansible_user" in row
    assert "has Flo, gus, whom no board of this run lists" in row


def test_only_created_homes_become_private(lab, course, first_enrollment):
    assert lab["nano"].run("stat -c %a /home/ada /home/student").stdout.split() == ["700", "755"]
    assert "Permission denied" in course.log_in("nano", "bo", "cat /home/ada/.bashrc", check=False).stderr
    assert "never locks or deletes them: student." in get_row(first_enrollment, "nano")


def test_enroll_reports_image_password_and_unnamed_admins(first_enrollment):
    row = get_row(first_enrollment, "nano")
    assert "The image's password still logs in as lab" in row
    assert re.findall(r"(\w+) can become root through sudo, but the inventory", row) == ["nvidia", "tutor"]


def test_site_gives_devices_and_disables_the_desktop(lab, course):
    lab["nano"].run(
        f"mkdir /dev/snd; for node in {DEVICE_NODES}; do mknod -m 600 $node c 1 3; done;"
        "printf '[Service]\\nExecStart=/bin/sleep 1d\\n[Install]\\nWantedBy=multi-user.target\\n'"
        " >/etc/systemd/system/nvgetty.service; systemctl enable --now nvgetty"
    )
    assert lab["nano"].run("systemctl get-default").stdout == "graphical.target\n"
    course.write_class_list(*list_rows(course).values())
    assert course.run_playbook("site").rc == 0
    course.log_in("nano", "cy", f"for node in {DEVICE_NODES}; do : <>$node; done")
    assert lab["nano"].run(
        "systemctl get-default; systemctl is-active nvgetty", check=False
    ).stdout.split() == [
        "multi-user.target",
        "inactive",
    ]


def test_login_message_names_the_stacks_and_the_venv(course):
    command = course.build_ssh_command("board-01", "ada", "-tt")
    output = subprocess.run(command, input="exit\n", capture_output=True, text=True, timeout=600).stdout
    assert re.search(r"Installed: onnxruntime \d", output) and "edgelab-jupyter" in output
    assert "source /opt/edgelab/venv/bin/activate" in output
    assert course.log_in("board-01", "ada", "bash -lc true").stdout == ""
    assert (
        "add jupyterlab to python_env_packages"
        in course.log_in("nano", "ada", "edgelab-jupyter", check=False).stderr
    )


def test_student_runs_inference_in_a_notebook_that_no_other_student_can_use(course):
    cell = (
        "import getpass, numpy, onnxruntime, onnxruntime.datasets as datasets\n"
        "session = onnxruntime.InferenceSession(datasets.get_example('mul_1.onnx'))\n"
        "print(getpass.getuser(), session.run(None, {'X': numpy.ones((3, 2), 'float32')})[0].sum())"
    )
    command = course.build_ssh_command("board-01", "ada", "-tt", "edgelab-jupyter")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        try:
            instructions = "".join(server.stdout.readline() for _ in range(4))
            port, token = re.search(r"http://127.0.0.1:(\d+)/lab\?token=(\w+)", instructions).groups()
            assert f"ssh -N -L {port}:127.0.0.1:{port} ada@{course.lab['board-01'].address}" in instructions
            course.log_in("board-01", "ada", f"until ss -ltn | grep -q 127.0.0.1:{port}; do sleep 0.5; done")
            client = shlex.join(
                ["/opt/edgelab/venv/bin/python", "-c", Path(__file__).with_name("run_cell.py").read_text()]
            )
            assert course.log_in(
                "board-01", "ada", f"{client} {port} {token} {shlex.quote(cell)}"
            ).stdout.split() == ["ada", "21.0"]
            assert "403" in course.log_in("board-01", "bo", f"{client} {port} guess pass", check=False).stderr
            visible = course.log_in(
                "board-01", "bo", "ps axeww; cat /tmp/jupyter-*/* /run/user/*/jupyter-*/* || true"
            ).stdout
            assert "jupyterlab" in visible and token not in visible
            sockets = course.log_in("board-01", "bo", "ss -Hltn; ss -Hlx").stdout
            addresses = set(re.findall(r"(?m)^LISTEN +\d+ +\d+ +(\S+):(?!22 )\d+", sockets))
            # Docker's resolver listens on 127.0.0.11.
            assert addresses - {"127.0.0.11"} == {"127.0.0.1"}
            assert len(re.findall(r"/jupyter-\w+/kernel-\S+-ipc-\d", sockets)) == 5
        finally:
            server.terminate()
    # It ends with the SSH session.
    course.log_in("board-01", "bo", f"while ss -ltn | grep -q 127.0.0.1:{port}; do sleep 0.5; done")


def test_audit_names_disk_users_admins_and_a_student_without_account(lab, course):
    lab["nano"].run("cp -a /home /run/home; mount -t tmpfs -o size=20M home /home; cp -a /run/home/. /home")
    course.log_in("nano", "bo", "head -c 19M /dev/zero >dataset")
    course.write_class_list(*list_rows(course).values(), ["newcomer", course.get_public_key("intruder")])
    run = course.run_playbook("audit", limit="nano", boards_admins="tutor")
    lab["nano"].run("umount --lazy /home")
    row = get_row(run, "nano")
    assert re.search(r"/home has only \d MB free. Its largest users: bo 19 MB", row)
    assert re.findall(r"(\w+) can become root", row) == ["nvidia"]
    assert re.findall(r"image's password still logs in as (\w+)", row) == ["lab", "nvidia"]
    assert "no account named newcomer. remedy: Run edgelab.boards.enroll" in row


def test_dropped_student_and_replaced_key_no_longer_log_in(lab, course):
    course.log_in("nano", "bo", "echo thesis >thesis; setsid sleep 1d >/dev/null 2>&1 </dev/null &")
    course.log_in(
        "nano", "ada", f"echo {course.get_public_key('ada-own')} >>.ssh/authorized_keys; chmod 500 .ssh"
    )
    # Were the account not locked, this key would still work.
    course.log_in("nano", "bo", f"echo {course.get_public_key('bo-own')} >>.ssh/authorized_keys")
    rows = list_rows(course, ada_key="ada-new")
    course.write_class_list(rows["ada"], rows["cy"], rows["2027001"])
    with subprocess.Popen(
        course.build_ssh_command("board-01", "bo", "echo; sleep 1d"), stdout=subprocess.PIPE
    ) as session:
        try:
            session.stdout.readline()
            run = course.run_playbook("enroll")
            assert session.wait(600) != 0
        finally:
            session.kill()
    assert run.rc == 0 and "Locked, with their files kept: bo." in get_row(run, "nano")
    for board in BOARDS:
        assert course.can_log_in(board, "ada", key="ada-new")
        assert not any(course.can_log_in(board, name) for name in ("ada", "bo", "student"))
    assert course.can_log_in("nano", "ada", key="ada-own") and not course.can_log_in(
        "nano", "bo", key="bo-own"
    )
    assert lab["nano"].run("pgrep -u bo; cat /home/bo/thesis").stdout == "thesis\n"
    # The image's own account loses only the key that was added.
    lab["nano"].run("runuser -u student -- grep -q ssh-ed25519 /home/student/.ssh/authorized_keys")


def test_unset_list_or_invalid_row_locks_nobody_and_naming_again_unlocks(lab, course):
    lab["nano"].run("gpasswd --add cy sudo")
    rows = list_rows(course, ada_key="ada-new")
    course.write_class_list(["ada", "ssh-ed25519 AAAA"], rows["bo"], ["cy", rows["bo"][1]], rows["2027001"])
    hosts = {
        "nano": {"boards_students_file": str(course.class_list)},
        "board-01": {"boards_students": ["student"]},
    }
    run = course.run_playbook("enroll", hosts=hosts, boards_students_file=None, enroll_adopt="student")
    lab["nano"].run("gpasswd --delete cy sudo")
    assert "cy can now become root" in get_row(run, "nano") and not course.can_log_in("nano", "cy", key="bo")
    lab["nano"].run("runuser -u cy -- tee /home/cy/.ssh/authorized_keys", stdin=course.get_public_key("cy"))
    assert "because boards_students_file is unset: ada, cy." in get_row(run, "board-01")
    assert all(course.can_log_in(board, "ada", key="ada-new") for board in BOARDS)
    assert course.can_log_in("nano", "bo") and not course.can_log_in("board-01", "bo")
    # Adopted, and locked where it is not listed.
    get_expiry = "getent shadow student | cut -d: -f8"
    assert [course.lab[board].run(get_expiry).stdout for board in BOARDS] == ["1\n", "\n"]
    course.write_class_list(rows["ada"], rows["cy"], rows["2027001"])


def test_collect_archives_hostile_home_safely(lab, course):
    for name in ("ada", "2027001"):
        course.log_in(
            "nano", name, FILL_HOME + "echo secret-of-$USER >diary", key="ada-new" if name == "ada" else name
        )
    course.log_in("nano", "cy", FILL_HOSTILE_HOME)
    course.log_in(
        "board-01", "cy", "edgelab-venv work; echo notes >work/notes; echo x >locked; chmod 0 locked"
    )
    outside = {
        path: path.stat().st_mtime_ns for path in course.directory.iterdir() if path.name != "hosts.json"
    }
    run = course.run_playbook("collect")
    assert run.recap["nano"]["failed"] == 0 and "The archive of cy lacks 'locked'" in get_row(run, "board-01")
    assert {
        path.name for path in course.directory.iterdir() if outside.get(path) != path.stat().st_mtime_ns
    } == {"homes", "hosts.json"}
    assert {path.suffix for path in course.homes.glob("*/*/*")} == {".gz", ".json"}

    def read_members(directory):
        with tarfile.open(next(course.homes.glob(f"{directory}/*.tar.gz"))) as tar:
            return {member.name.removeprefix("./"): member for member in tar}

    hostile = read_members("nano/cy")
    assert all(hostile[name].issym() for name in ("shadow", "neighbour", "up")) and hostile["fifo"].isfifo()
    assert hostile["sparse"].size > 100 * 1024**3 and {"two\nlines", "--checkpoint=1"} <= set(hostile)
    assert not [name for name in hostile if name.startswith(("neighbour/", "up/"))]
    assert (
        len(list_archives(course)[next(name for name in list_archives(course) if "nano/cy" in name)])
        < 1024**2
    )
    assert not [name for name in read_members("nano/ada") if re.match(r"venv|\.cache|\.ssh/", name)]
    assert [name for name in read_members("board-01/cy") if name.startswith("work")] == ["work", "work/notes"]
    assert "thesis" in read_members("nano/bo")


def test_collect_resumes_and_never_overwrites(course):
    course.log_in("nano", "2027001", "echo more >>diary")
    next(course.homes.glob("nano/bo/*.tar.gz")).write_bytes(b"truncated")
    before = list_archives(course)
    assert course.run_playbook("collect", limit="nano").rc == 0
    after = list_archives(course)
    assert before.items() <= after.items()
    assert sorted(name[:-18] for name in after.keys() - before) == ["nano/2027001/002", "nano/bo/002"]


def test_remove_undoes_devices_tools_and_desktop(lab, course):
    assert course.run_playbook("remove", limit="nano", remove_stacks="all").rc == 0
    assert lab["nano"].run("systemctl get-default; systemctl is-active nvgetty").stdout.split() == [
        "graphical.target",
        "active",
    ]
    assert set(lab["nano"].run(f"stat -c %G:%a {DEVICE_NODES}").stdout.split()) == {"root:600"}
    assert course.log_in("nano", "cy", "id -Gn; getent group gpio || true").stdout == "cy\n"
    assert (
        lab["nano"].run("find /etc/profile.d /etc/udev /usr/local/bin -name '*edgelab*' || true").stdout == ""
    )


def test_reflashed_board_gets_the_same_uids_files_and_owners(lab, course):
    before = lab["nano"].run(f"({LIST_HOMES}) | cat -v").stdout
    lab.recreate("nano", trusted=False)
    assert course.run_playbook("enroll", limit="nano", enroll_reflashed="nano").rc == 0
    course.log_in("nano", "2027001", "echo newer >diary")
    run = course.run_playbook("collect", limit="nano", collect_restore=True)
    assert run.rc == 0 and "2027001 keeps the present 'diary'" in get_row(run, "nano")
    assert "no account here: bo" in get_row(run, "nano")
    assert re.search(r"Restored: .*ada \(001-", get_row(run, "nano"))
    assert (
        course.log_in("nano", "2027001", "cat diary; printf 'secret-of-2027001\\nmore\\n' >diary").stdout
        == "newer\n"
    )
    assert lab["nano"].run(f"({LIST_HOMES}) | cat -v").stdout == before
    assert course.log_in("nano", "cy", "tail -c 4 sparse").stdout == "end\n"
    assert not course.can_log_in("nano", "ada", key="ada-own")
    assert len({lab[board].run("id -u cy").stdout for board in BOARDS}) == 1


def test_restore_names_the_archive_that_hides_an_earlier_one(course):
    course.log_in("nano", "2027001", "mv diary new-diary")
    assert "Saved: 2027001." in get_row(course.run_playbook("collect", limit="nano"), "nano")
    row = get_row(course.run_playbook("collect", limit="nano", collect_restore=True), "nano")
    assert re.search(r"Nothing restored, .*: 2027001 \(003-.* To restore an earlier archive, move", row)


def test_remove_deletes_only_managed_accounts_with_archived_homes(lab, course):
    course.log_in("board-01", "ada", "echo late >late", key="ada-new")
    hosts = {"nano": {"remove_students": "all"}, "board-01": {"remove_students": "ada, bo, cy, lab"}}
    row = get_row(course.run_playbook("remove", "--check", hosts=hosts), "board-01")
    assert re.findall(r"Would delete the account (\w+)", row) == ["bo"] and "ada is not deleted" in row
    run = course.run_playbook("remove", hosts=hosts)
    assert run.recap["nano"]["failed"] == 0 and lab["nano"].run("ls /home").stdout.split() == [
        "lab",
        "student",
    ]
    row = get_row(run, "board-01")
    assert "Deleted, with their homes: bo." in row
    assert "ada is not deleted: the home has changed since its last archive" in row
    assert (
        "cy is not deleted: no archive has 'locked'" in row
        and "No record says that enroll created lab" in row
    )
    assert lab["board-01"].run("ls /home; id bo || true").stdout.split() == ["ada", "cy", "lab", "student"]
    assert course.can_log_in("board-01", "ada", key="ada-new")
