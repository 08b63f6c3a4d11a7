"""A builder's side of distcc. Compiles go over SSH, and distcc's locks limit the jobs on the board."""

import filecmp
import os
import tempfile
from typing import Dict, List, Optional

from ..core.commands import CommandError, get_output_tail, try_run
from ..core.files import read_text, remove_path, write_text
from ..core.paths import CUDA
from ..system.build_paths import HELPER_USER, BuildPaths
from ..system.build_types import DistccPlan
from .distcc_relay import IN_USE_MESSAGE
from .nvcc_jobs import JOB_NAME, SHELL, LocalCompileError, write_job

# sshd allows ten sessions on one connection.
MAX_SLOTS_PER_CONNECTION = 8
_SSH_CONFIG = """
Host *
  User {user}
  IdentityFile {key}
  IdentitiesOnly yes
  BatchMode yes
  StrictHostKeyChecking yes
  UserKnownHostsFile {directory}/known_hosts
  GlobalKnownHostsFile /dev/null
  CheckHostIP no
  ControlMaster auto
  ControlPath {directory}/%n.socket
  ControlPersist 600
  ConnectTimeout 10
  ServerAliveInterval 15
  ServerAliveCountMax 4
"""
# ssh's messages stay out of the build's log, where they would be diagnosed as its first error.
_SSH_WRAPPER = """#!/bin/sh
ssh -T -F {directory}/ssh_config "$@" 2>>{directory}/"${{1%-*}}".log
[ $? != 255 ] || : >{directory}/"${{1%-*}}".lost
"""
# Shows defaults in which two compilers of one version may differ, such as PIE and stack protection.
_SAMPLE_SOURCE = """
extern int shared;
void fill(char *);
int sample(double a, double b) { char text[64]; try { fill(text); } catch (...) {} return shared + a * b + a; }
"""
_CUDA_SAMPLE_SOURCE = "__global__ void sample(float *values) { values[threadIdx.x] *= 2; }\n"


class Distcc:
    def __init__(self, plan: Optional[DistccPlan], paths: BuildPaths) -> None:
        self._plan = plan or DistccPlan(helpers=[], client="", compiles_too=True)
        self._work_directory = paths.work
        self._key = paths.helper_key
        self._directory = paths.runtime
        # Not beside ssh_config: Debian's initramfs mounts /run with noexec.
        self._ssh_wrapper = paths.work + "/ssh-to-helper"
        self._helpers = {f"helper{index}": helper for index, helper in enumerate(self._plan["helpers"])}

    @property
    def slots(self) -> int:
        return sum(helper["slots"] for helper in self._helpers.values())

    @property
    def client(self) -> str:
        return self._plan["client"]

    def probe_helpers(self, compiler: str) -> List[str]:
        """Compile a sample on each helper, and drop those whose object differs from the builder's. Return notes."""
        self._write_ssh_config()
        write_text(self._directory + "/sample.cc", _SAMPLE_SOURCE)
        command = [compiler, "-O2", "-fno-ident", "-c", self._directory + "/sample.cc", "-o"]
        local, remote = self._directory + "/local.o", self._directory + "/remote.o"
        try_run([*command, local])
        notes = []
        for name, helper in list(self._helpers.items()):
            reason = self._try_remote_compile(name, command, remote)
            if reason:
                # Keep the helper, since it may only be slower to boot.
                notes.append(f"The helper {helper['host']} did not compile: {reason}")
            elif not filecmp.cmp(local, remote, shallow=False):
                host = helper["host"]
                notes.append(f"The helper {host} was not used: its objects differ from the builder's.")
                del self._helpers[name]
            elif helper.get("compiles_cuda"):
                reason = self._try_remote_nvcc(name, compiler, remote)
                if reason:
                    # A job that fails would also keep C++ away from it, for distcc's backoff period.
                    helper["compiles_cuda"] = False
                    notes.append(f"The helper {helper['host']} compiled no CUDA: {reason}")
        return notes

    def _try_remote_compile(self, name: str, command: List[str], output: str) -> str:
        """Return why the helper `name` did not create `output`, or "" if it did."""
        remove_path(output)
        env = {**self.get_environment(1), "DISTCC_HOSTS": f"@{name}-0/1,lzo", "DISTCC_FALLBACK": "0"}
        try:
            status, messages = try_run([self.client, *command, output], env=env)
        except CommandError as error:
            return error.cause
        if status == 0:
            return ""
        remove_path(f"{self._directory}/{name}.lost")
        log = read_text(f"{self._directory}/{name}.log") or messages or read_text(env["DISTCC_LOG"])
        return get_output_tail(log or f"distcc exited with status {status}", 1)

    def _try_remote_nvcc(self, name: str, compiler: str, output: str) -> str:
        source = self._directory + "/sample.cu"
        write_text(source, _CUDA_SAMPLE_SOURCE)
        command = [CUDA + "/bin/nvcc", "-ccbin", compiler, "-c", source, "-o", output]
        with tempfile.TemporaryDirectory(dir=self._work_directory) as directory:
            try:
                write_job(directory, CUDA, {os.path.realpath(compiler): compiler}, command)
            except LocalCompileError as error:
                return str(error)
            return self._try_remote_compile(name, [SHELL, f"{directory}/{JOB_NAME}", "-c", "-o"], output)

    def describe_lost_helpers(self) -> List[str]:
        notes = []
        for name, helper in self._helpers.items():
            states = {
                "unreachable": os.path.exists(f"{self._directory}/{name}.lost"),
                "in use": IN_USE_MESSAGE in (read_text(f"{self._directory}/{name}.log") or ""),
            }
            notes += [
                f"The helper {helper['host']} was temporarily {state}, and the build continued without it."
                for state, applies in states.items()
                if applies
            ]
        return notes

    def format_hosts(self, jobs: int, for_cuda: bool = False) -> str:
        """Return DISTCC_HOSTS, or "" if no helper qualifies. Both lists share each helper's slots."""
        helpers = {
            name: helper
            for name, helper in self._helpers.items()
            if helper.get("compiles_cuda") or not for_cuda
        }
        hosts = [f"--localslots={jobs}", f"--localslots_cpp={count_preprocessor_slots(jobs)}"]
        for name, helper in helpers.items():
            for index, offset in enumerate(range(0, helper["slots"], MAX_SLOTS_PER_CONNECTION)):
                hosts.append(f"@{name}-{index}/{min(MAX_SLOTS_PER_CONNECTION, helper['slots'] - offset)},lzo")
        if self._plan.get("compiles_cuda_too") if for_cuda else self._plan["compiles_too"]:
            hosts.append(f"localhost/{jobs}")
        return " ".join(hosts) if helpers else ""

    def get_environment(self, jobs: int) -> Dict[str, str]:
        return {
            "CCACHE_PREFIX": self.client,
            # From ccache 3.6 this avoids a second run of the preprocessor on the board.
            "CCACHE_DEPEND": "1",
            "DISTCC_HOSTS": self.format_hosts(jobs),
            "DISTCC_DIR": self._directory,
            "DISTCC_SSH": self._ssh_wrapper,
            "DISTCC_LOG": self._directory + "/distcc.log",
            # ssh detects a lost helper, and one file may take longer than distcc's five minutes. From 3.2.
            "DISTCC_IO_TIMEOUT": "3600",
            "DISTCC_PAUSE_TIME_MSEC": "200",
            "DISTCC_NO_REWRITE_CROSS": "1",
        }

    def _write_ssh_config(self) -> None:
        config, known_hosts = "", ""
        for name, helper in self._helpers.items():
            config += f"Host {name}-*\n  HostName {helper['address'].replace('%', '%%')}\n"
            config += f"  Port {helper['port']}\n  HostKeyAlias {name}\n"
            known_hosts += "".join(f"{name} {key}\n" for key in helper["host_keys"])
        config += _SSH_CONFIG.format(user=HELPER_USER, key=self._key, directory=self._directory)
        write_text(self._directory + "/ssh_config", config)
        write_text(self._directory + "/known_hosts", known_hosts)
        write_text(self._ssh_wrapper, _SSH_WRAPPER.format(directory=self._directory), 0o755)


def count_preprocessor_slots(jobs: int) -> int:
    """Preprocessors share the locks of local compiles, so they need some beyond those."""
    return jobs + (os.cpu_count() or 1)


def format_local_hosts(jobs: int) -> str:
    """Return a shell assignment that keeps a compile on the board."""
    return f"DISTCC_HOSTS='--localslots={jobs} localhost/{jobs}'"
