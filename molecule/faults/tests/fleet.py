"""Harness for the faults scenario: a mutable inventory, and parsers for playbook output."""

import base64
import re
import shlex
import subprocess

import yaml

PYTHON = "/opt/edgelab/venv/bin/python"
SWAP_PATH = "/var/lib/edgelab-swap/swapfile"
GROUP_VARIABLES = {
    "boards_stacks": ["onnxruntime"],
    "boards_device": "cpu",
    "boards_performance": "max",
    "boards_students": ["student"],
    "swap_size": "64M",
}


class ParsedRun:
    def __init__(self, result):
        self.rc, self.output, self.recap = result.rc, result.output, result.recap

    @property
    def tasks(self):
        """Each task's name and output. Includes and argument checks are tasks too."""
        return re.findall(r"(?ms)^TASK \[([^\n]*)\] \*+$(.*?)(?=^TASK |^PLAY )", self.output)

    def list_tasks_with_outcome(self, outcome, host):
        task_names = [name for name, text in self.tasks if re.search(rf"(?m)^{outcome}: \[{host}[] ]", text)]
        return [name.rpartition(" : ")[2] for name in task_names]

    def get_row(self, host):
        """Return the table lines of `host`, joined into one."""
        (table,) = re.findall(r"(?ms)^BOARD +MODULE.*?^\d+ of \d+ fine", self.output)
        (row,) = re.findall(rf"(?m)^{host} .*(?:\n .*)*", table)
        return " ".join(row.split())


class Fleet:
    def __init__(self, lab):
        self.lab = lab
        self.directory = lab.directory / "实验室 lab"
        self.directory.mkdir(exist_ok=True)
        self.store = self.directory / "我的 store"
        self.hosts = {name: {} for name in ("nano", "orin", "firefly", "plain")}

    def set_host_variables(self, **hosts):
        """Update the variables of `hosts` for all later runs."""
        for name, variables in hosts.items():
            self.hosts[name].update(variables)

    def run_playbook(self, *arguments, playbook="edgelab.boards.site", inventory=None, **options):
        path = self.directory / "hosts.yml"
        default_inventory = {"boards": {"hosts": self.hosts, "vars": GROUP_VARIABLES}}
        path.write_text(yaml.safe_dump(inventory or default_inventory, allow_unicode=True))
        return ParsedRun(self.lab.playbook(playbook, *arguments, inventory=path, store=self.store, **options))

    def create_host_alias(self, board, **variables):
        """Return the variables of an inventory alias of `board`, so that one run can cover many cases."""
        connection = yaml.safe_load(self.lab.access.inventory.read_text())["all"]["hosts"][board]
        return {**connection, "ansible_become_password": self.lab.access.password, **variables}

    def read_stdout(self, board, script):
        return self.lab[board].run(script).stdout.strip()

    def write_file(self, board, path, text, mode="644"):
        self.lab[board].run(f"install -D -m {mode} /dev/stdin {shlex.quote(path)}", stdin=text)

    def copy_directory(self, board, directory, destination):
        """Copy the contents of `directory` into `destination` on `board`."""
        names = [path.name for path in directory.iterdir()]
        archive = subprocess.check_output(["tar", "-c", "--owner=0", "--group=0", "-C", directory, *names])
        extract_command = f"base64 -d | tar -x --no-overwrite-dir -C {destination}"
        self.lab[board].run(extract_command, stdin=base64.b64encode(archive).decode())

    def take_snapshot(self, board):
        """Return the size and ctime of every file that a run could modify, and the kernel's settings."""
        directories = "/etc /opt /usr/local /var/lib /var/cache /mnt /sys/devices"
        login_state_filter = "-path /var/lib/systemd -prune -o -path /var/lib/sudo"
        listing = (
            f"find {directories} {login_state_filter} -prune -o -type d -print -o -printf '%p %s %C@\\n'"
        )
        return set(
            self.read_stdout(board, f"{listing}; cat /proc/swaps; find /var/tmp -name 'edgelab*'").split("\n")
        )

    def get_swap_sizes(self, board):
        """Return each active swap file's size in MiB. The kernel excludes the header page."""
        rows = [line.split() for line in self.read_stdout(board, "cat /proc/swaps").splitlines()[1:]]
        return {row[0].replace("\\040", " "): round(int(row[2]) / 1024) for row in rows}

    def are_clocks_pinned(self, board):
        ranges = re.findall(
            r"(?m)^(?:cpu0|GPU).*MinFreq=(\d+) MaxFreq=(\d+)", self.read_stdout(board, "jetson_clocks --show")
        )
        return len(ranges) == 2 and all(minimum == maximum for minimum, maximum in ranges)
