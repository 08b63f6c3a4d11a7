"""Kinds of damage that stop a student from importing onnxruntime on Debian 11, and the check of each."""

import shlex
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from shared_venv.harness import ACTIVATE, run_as_student, run_playbook

VENV = "/opt/edgelab/venv"
GENERATIONS = "/opt/edgelab/generations"
PACKAGES = f"{VENV}/lib/python3.9/site-packages"
EXTENSION = f"{PACKAGES}/onnxruntime/capi/onnxruntime_pybind11_state*.so"
LIBSTDCXX = "/usr/lib/x86_64-linux-gnu/libstdc++.so.6"
IMPORT = "python -c 'import onnxruntime; onnxruntime.InferenceSession'"
# By its path too, as an editor starts it: activation would hide a wrong PYTHONHOME.
IMPORT_STACK = f"{VENV}/bin/{IMPORT} && {ACTIVATE} && {IMPORT}"
# The seed selects one of these, which every import of numpy loads.
MODULES = [
    "numpy/version",
    "numpy/_globals",
    "numpy/exceptions",
    "numpy/dtypes",
    "numpy/lib/mixins",
    "numpy/lib/format",
    "numpy/matrixlib/defmatrix",
]
# As `setfacl -m u:student:---` does: the owner, one user, the group, the mask and the others.
DENY_STUDENT = "python3 -c " + shlex.quote("""
import os, pwd, struct, sys
student, unused, mode = pwd.getpwnam("student").pw_uid, 2**32 - 1, os.stat(sys.argv[1]).st_mode
entries = [(1, mode >> 6, unused), (2, 0, student), (4, mode >> 3, unused), (16, mode >> 3, unused), (32, mode, unused)]
value = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", tag, bits & 7, id) for tag, bits, id in entries)
os.setxattr(sys.argv[1], "system.posix_acl_access", value)
""")
# Overwrites 64 bytes of $1 at the offset $2, and keeps its size and mtime.
CORRUPT = """corrupt() {
    touch -r $1 /tmp/times; dd if=/dev/zero of=$1 bs=1 seek=$2 count=64 conv=notrunc; touch -r /tmp/times $1
}; corrupt"""


class Damage(NamedTuple):
    script: str
    # What the report must name.
    evidence: str
    # For damage outside the collection's files, where `site` must fail and change nothing.
    restore_script: str = ""


def list_damage_kinds(rng):
    """Map the name of each kind to a Damage."""

    def damage_module(script):
        module = rng.choice(MODULES)
        return Damage(script.format(f"{PACKAGES}/{module}.py"), f"{module}.py")

    def damage_bytecode(script):
        directory, _, name = rng.choice(MODULES).rpartition("/")
        path = f"{directory}/__pycache__/{name}.cpython-39.pyc"
        return Damage(script.replace("@PATH@", f"{PACKAGES}/{path}"), path)

    return {
        "home closed": Damage("chmod 750 /opt/edgelab", "/opt/edgelab"),
        "home closed to a group": Damage(
            "chgrp student /opt/edgelab; chmod 705 /opt/edgelab", "/opt/edgelab"
        ),
        "home closed by an ACL": Damage(f"{DENY_STUDENT} /opt/edgelab", "/opt/edgelab"),
        "generations closed": Damage(f"chmod 700 {GENERATIONS}", GENERATIONS),
        "generation closed": Damage(f"chmod 700 {VENV}/", "its directory changed"),
        "site-packages unreadable": Damage(f"chmod 711 {PACKAGES}", "site-packages changed"),
        "package owned by another user": Damage(
            f"chown -R lab: {PACKAGES}/numpy; chmod 700 {PACKAGES}/numpy", "numpy changed"
        ),
        "extension unreadable": Damage(f"chmod 600 {EXTENSION}", "onnxruntime_pybind11_state"),
        "extension closed by an ACL": Damage(f"{DENY_STUDENT} {EXTENSION}", "onnxruntime_pybind11_state"),
        "symlink deleted": Damage(f"rm {VENV}", "its symlink changed"),
        "symlink dangling": Damage(f"ln -sfn {GENERATIONS}/000000000000 {VENV}", "its symlink changed"),
        "generation deleted": Damage(f"rm -r $(readlink {VENV})", "its directory deleted"),
        "interpreter's symlinks deleted": Damage(f"rm {VENV}/bin/python*", "bin/python deleted"),
        "pyvenv.cfg deleted": Damage(f"rm {VENV}/pyvenv.cfg", "pyvenv.cfg deleted"),
        "activate emptied": Damage(f": > {VENV}/bin/activate", "bin/activate changed"),
        "module deleted": damage_module("rm {}"),
        "module edited": damage_module("echo 'def (' >> {}"),
        "bytecode truncated": damage_bytecode(f"truncate -s {rng.randrange(20, 100)} @PATH@"),
        "bytecode corrupt": damage_bytecode(f"{CORRUPT} @PATH@ 16"),
        "extension truncated": Damage(
            f"truncate -s {rng.randrange(10**6)} {EXTENSION}", "onnxruntime_pybind11_state"
        ),
        "extension corrupt": Damage(f"{CORRUPT} {EXTENSION} 0", "onnxruntime_pybind11_state"),
        "bundled library deleted": Damage(f"rm {PACKAGES}/numpy.libs/libgfortran*", "libgfortran"),
        "dependency uninstalled": Damage(f"{VENV}/bin/pip uninstall -y numpy", "numpy deleted"),
        "startup file added": Damage(
            f"echo 'import sys; sys.modules[\"numpy\"] = None' > {PACKAGES}/a.pth", "a.pth added"
        ),
        "/opt closed": Damage("chmod 750 /opt", "chmod o+x /opt", "chmod 755 /opt"),
        "interpreter closed": Damage(
            "chmod 700 /usr/bin/python3.9", "/usr/bin/python3", "chmod 755 /usr/bin/python3.9"
        ),
        "standard library closed": Damage(
            "chmod 700 /usr/lib/python3.9/collections",
            "/usr/lib/python3.9/collections",
            "chmod 755 /usr/lib/python3.9/collections",
        ),
        "system library unreadable": Damage(f"chmod 600 {LIBSTDCXX}", "libstdc++", f"chmod 644 {LIBSTDCXX}"),
        "system library's symlink deleted": Damage(
            f"mv {LIBSTDCXX} /root", "libstdc++6", f"mv /root/libstdc++.so.6 {LIBSTDCXX}"
        ),
        "sitecustomize edited": Damage(
            "echo 'import sys; sys.modules[\"numpy\"] = None' >> /etc/python3.9/sitecustomize.py",
            "sitecustomize.py",
            "sed -i '$d' /etc/python3.9/sitecustomize.py",
        ),
        "PYTHONHOME for every login": Damage(
            "echo 'PYTHONHOME=\"/usr/lib/none\"' >> /etc/environment",
            "PYTHONHOME",
            "sed -i '$d' /etc/environment",
        ),
        "PYTHONPATH in a profile": Damage(
            "mkdir -p /srv/ros; echo 'print \"2.7\"' > /srv/ros/numpy.py; "
            "echo 'export PYTHONPATH=/srv/ros' > /etc/profile.d/ros.sh",
            "PYTHONPATH",
            "rm /etc/profile.d/ros.sh",
        ),
        "mounted noexec": Damage(
            f"mount --bind {GENERATIONS} {GENERATIONS}; mount -o remount,bind,noexec {GENERATIONS}",
            "noexec",
            f"umount {GENERATIONS}",
        ),
    }


def check_damage(lab, damage_by_board):
    """Damage several boards at once, so that one `audit` and one `site` cover them all."""

    def list_working_boards():
        with ThreadPoolExecutor() as pool:
            results = pool.map(lambda board: run_as_student(lab, board, IMPORT_STACK), damage_by_board)
        return [
            board for board, result in zip(damage_by_board, results, strict=True) if not result.returncode
        ]

    assert list_working_boards() == list(damage_by_board)
    for board, damage in damage_by_board.items():
        lab[board].run(damage.script)
    try:
        working_before = list_working_boards()
        audit_run = run_playbook(lab, "audit", limit=",".join(damage_by_board))
        site_run = run_playbook(lab, "site", limit=",".join(damage_by_board))
        working_after = list_working_boards()
    finally:
        for board, damage in damage_by_board.items():
            lab[board].run(damage.restore_script)
    errors = []
    for board, damage in damage_by_board.items():
        audit_findings, site_findings = audit_run.get_findings(board), site_run.get_findings(board)
        print(f"{damage.script[-100:]}\n  audit: {audit_findings}\n  site: {site_findings or 'repaired'}")
        if board in working_before:
            errors.append(f"{board}: the damage does not stop the import.")
        if damage.evidence not in audit_findings or not audit_run.rc:
            errors.append(f"{board}: audit does not name {damage.evidence}.")
        if damage.restore_script and (damage.evidence not in site_findings or not site_run.rc):
            errors.append(f"{board}: site does not name {damage.evidence}.")
        if not damage.restore_script and (site_findings or board not in working_after):
            errors.append(f"{board}: site does not repair it.")
    assert not errors, errors
