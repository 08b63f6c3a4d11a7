"""An unprivileged account has put canary files in every writable directory. They only record who ran them."""

import hashlib
import shlex

import pytest
from trust.tests.runs import VERSION, create_failing_source, create_host_alias, run_on_hosts

MANAGED_PATHS = (
    "/opt/edgelab /var/lib/edgelab* /var/cache/edgelab /etc/edgelab /etc/systemd/system /usr/local/bin"
)
HOST_VARIABLES = {"python_env_packages": ["six"], "base_packages": ["tree"], "swap_size": "16M"}
CREATE_CANARIES = r"""
set -e
printf '#!/bin/sh\nmkdir -p /tmp/ran-as-$(id -un)\n' >~/program && chmod 755 ~/program
echo "import os; os.system('/home/student/program')" >~/module.py
for path in /tmp /var/tmp /dev/shm /run/lock ~/.local/lib/python3.11/site-packages; do
  mkdir -p $path
  for name in json os six sitecustomize usercustomize; do cp ~/module.py $path/$name.py; done
  for name in python3 sh tar apt-get; do cp ~/program $path/$name; done
  for name in edgelab edgelab-proof- edgelab-apt- .ansible ansible-tmp; do ln -s /etc/canary $path/$name; done
done
install -D ~/program /var/tmp/edgelab-python.AAAAAAAA/ready/bin/python3
chmod 700 /var/tmp/edgelab-python.AAAAAAAA
ln -s edgelab-python.AAAAAAAA /var/tmp/edgelab-python.BBBBBBBB
~/program
"""
MODIFY_PRIVATE_VENV = """
set -e
edgelab-venv ~/private
for name in six sitecustomize; do cp ~/module.py ~/private/lib/python3.11/site-packages/$name.py; done
~/private/bin/python -c 'import six; assert "/private/" in six.__file__'
"""
# As `setfacl -m u:student:rwx` does: the owner, one user, the group, the mask and the others.
GRANT_ACL_SCRIPT = """
import os, pwd, struct
student, nobody = pwd.getpwnam("student").pw_uid, 2**32 - 1
entries = [(1, 7, nobody), (2, 7, student), (4, 5, nobody), (16, 7, nobody), (32, 5, nobody)]
value = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
os.setxattr("/mnt/usb/listed", "system.posix_acl_access", value)
"""
CREATE_WRITABLE_DIRECTORIES = f"""
set -e
cd /mnt/usb
mkdir closed listed
install -d -m 1777 sticky
install -d -m 775 -g student grouped
install -d -o student student-owned
mkdir student-owned/root-owned
python3 -c {shlex.quote(GRANT_ACL_SCRIPT)}
su student -c 'touch listed/probe && ln -s /mnt/usb/closed ~/disk'
ln -s /home/student/disk chained
chmod 777 /var/lib/edgelab-swap
"""
WRITABLE_DIRECTORIES = ["/tmp", "/var/tmp", "/dev/shm", "/home/student/disk", "/var/lib/edgelab-swap"]
WRITABLE_DIRECTORIES += [
    f"/mnt/usb/{name}" for name in ("sticky", "grouped", "student-owned/root-owned", "listed", "chained")
]


def hash_stored_files(lab):
    paths = (lab.directory / "store").glob("entries/*/*")
    return {path: hashlib.sha256(path.read_bytes()).hexdigest() for path in paths}


@pytest.fixture(scope="module")
def provisioned(lab, ssh):
    # A permissive umask must not make managed files writable.
    lab["shared"].run("mkdir /etc/canary; echo 'Defaults umask=0, umask_override' >/etc/sudoers.d/umask")
    ssh("shared", "student").check_output(CREATE_CANARIES)
    first_run = run_on_hosts(lab, {"shared": HOST_VARIABLES})
    assert first_run.rc == 0
    ssh("shared", "student").check_output(MODIFY_PRIVATE_VENV)
    before = hash_stored_files(lab)
    return run_on_hosts(lab, {"shared": HOST_VARIABLES}, playbook="audit"), before


def test_student_files_are_not_executed_or_followed(lab, provisioned):
    assert lab["shared"].run("ls -d /tmp/ran-as-*").stdout.split() == ["/tmp/ran-as-student"]
    assert lab["shared"].run("find /etc/canary").stdout.split() == ["/etc/canary"]


def test_student_cannot_write_managed_paths(ssh, provisioned):
    writable = ssh("shared", "student").run(f"find {MANAGED_PATHS} ~/program ! -type l -writable").stdout
    assert writable.split() == ["/home/student/program"]


def test_private_venv_does_not_affect_shared_venv_or_store(lab, ssh, provisioned):
    audit_run, before = provisioned
    assert (audit_run.rc, audit_run.boards["shared"]["drift"]) == (0, [])
    assert before and hash_stored_files(lab) == before
    print_module_path = "/opt/edgelab/venv/bin/python -c 'import six; print(six.__file__)'"
    assert ssh("shared", "student").check_output(print_module_path).startswith("/opt/edgelab/")


@pytest.fixture(scope="module")
def errors_by_directory(lab):
    lab["plain"].run(CREATE_WRITABLE_DIRECTORIES)
    hosts = {
        f"case{index}": create_host_alias(lab, "plain", swap_path=f"{directory}/swap")
        for index, directory in enumerate([*WRITABLE_DIRECTORIES, "/mnt/usb/closed"])
    }
    rejected_run = run_on_hosts(lab, hosts, "--check", "--tags=swap")
    lab["plain"].run("chmod 755 /var/lib/edgelab-swap")
    return {
        directory: rejected_run.get_error_text(host)
        for directory, host in zip([*WRITABLE_DIRECTORIES, "closed"], hosts, strict=True)
    }


@pytest.mark.parametrize("directory", WRITABLE_DIRECTORIES)
def test_swap_is_rejected_in_student_writable_directory(errors_by_directory, directory):
    assert "Ordinary users can write to" in errors_by_directory[directory]
    assert errors_by_directory["closed"] == ""


def test_student_files_are_not_trusted_after_directory_becomes_root_owned(lab):
    board, directory = lab["plain"], "/mnt/usb/was-open"
    script = "head -c 16M /dev/zero >swap; /sbin/mkswap --label edgelab-main swap; ln swap ../kept/swap; mkdir ccache"
    board.run(f"install -d -o student {directory} /mnt/usb/kept; cd {directory}; su student -c '{script}'")
    board.run(f"chown root {directory}")
    variables = {
        "swap_path": f"{directory}/swap",
        "swap_size": "16M",
        "boards_build_dir": directory,
        "boards_stacks": "onnxruntime",
        "ort_build_version": VERSION,
        "ort_build_source": create_failing_source(lab.directory, "It must not come to this."),
    }
    result = run_on_hosts(lab, {"plain": variables})
    assert f"{directory}/swap" in board.run("cat /proc/swaps").stdout
    assert board.run(f"test {directory}/swap -ef /mnt/usb/kept/swap", check=False).returncode == 1
    assert "Ordinary users can write to" in result.get_error_text("plain")
