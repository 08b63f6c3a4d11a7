"""Runs on a board. Describes its state in a form that is equal for equal desired states."""

import functools
import hashlib
import json
import os
import re
import stat
import subprocess

# A symlink with a trailing slash is followed.
ROOTS = (
    *("/etc", "/home", "/mnt/usb", "/opt", "/opt/edgelab/venv/", "/sys/devices", "/usr/local"),
    *("/usr/share/lesson", "/var/cache/edgelab", "/var/lib/edgelab", "/var/lib/edgelab-swap", "/var/tmp"),
)
IGNORED_PATH = re.compile(
    r"/etc/\w+-$|/etc/\.pwd\.lock|/var/tmp/systemd-private|/home/lab/\.|/opt/edgelab/generations/|.*/__pycache__"
    # A fan that returns to automatic control keeps its speed, since no kernel drives it here.
    r"|/sys/devices/pwm-fan/target_pwm"
    # It has the ctime of each file.
    r"|/opt/edgelab/venv/\.edgelab-manifest\.json"
)
RANDOM_NAME = re.compile(
    rb"(?<=/generations/)[0-9a-f]{12}|(?<=\.generation-)\w{8}|(?<=/trees/files/.{24}-)\w{8}"
)
STATUS_SCRIPT = """
hostname; cut -f 1 /proc/swaps; dpkg --audit; ls /var/lib/dpkg/updates
dpkg-query -W -f '${Package} ${Status} ${Version}\\n' 'lesson*' 'nvidia*' | grep -v not-installed
systemctl list-units --plain --no-legend --state=active 'edgelab-clocks*' 'edgelab-fan*'
"""


def take_snapshot():
    """Return a sorted list of lines."""
    lines = subprocess.run(["sh", "-c", STATUS_SCRIPT], capture_output=True, text=True).stdout.splitlines()
    for root in ROOTS:
        for directory, subdirectories, files in os.walk(root):
            subdirectories[:] = [
                name for name in subdirectories if not IGNORED_PATH.match(f"{directory}/{name}")
            ]
            paths = [os.path.join(directory, name) for name in subdirectories + files]
            lines += [_describe_path(path) for path in paths if not IGNORED_PATH.match(path)]
    for directory, _, _ in os.walk("/opt/edgelab/generations"):
        # The previous generation remains for running programs, but it must be complete.
        lines += [
            f"unfinished {directory}/{name}"
            for name in os.listdir(directory)
            if not _is_complete(f"{directory}/{name}")
        ]
        lines += ["more than two generations"] * (len(os.listdir(directory)) > 2)
        break
    return sorted(RANDOM_NAME.sub(b"*", line.encode()).decode().rstrip() for line in lines)


def _is_complete(generation):
    command = [f"{generation}/bin/python", "-IBc", "import lesson.first, lesson.last, pip"]
    return os.path.exists(command[0]) and subprocess.run(command, capture_output=True).returncode == 0


def _describe_path(path):
    status = os.lstat(path)
    if stat.S_ISLNK(status.st_mode):
        return f"{path} -> {os.readlink(path)}"
    content = (
        _hash_content(path, status.st_ino, status.st_ctime_ns, status.st_size) if os.path.isfile(path) else ""
    )
    return f"{path} {status.st_mode:o} {status.st_uid} {content}"


@functools.cache
def _hash_content(path, _inode, _ctime_ns, size):
    if size > 4 * 1024**2:
        return size
    with open(path, "rb") as stream:
        content = RANDOM_NAME.sub(b"*", stream.read())
    if re.fullmatch(r"/var/lib/edgelab/records/\w.*\.json", path):
        record = json.loads(content)
        content = json.dumps(
            [record["wanted"], record["unfinished"], record["memory"].get("installed")]
        ).encode()
    return hashlib.sha256(content).hexdigest()[:12]
