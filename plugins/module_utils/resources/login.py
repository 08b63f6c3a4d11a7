"""Login settings: open-file limits, the CUDA environment, access to the GPU."""

import contextlib
import grp
import os
import pwd
import re
import resource
from functools import partial
from typing import Dict, List, NamedTuple, Optional, Tuple

from ..core import paths
from ..core.commands import run_command, try_run
from ..core.errors import ProvisioningError
from ..core.files import FileState, FileStates, read_file_state, read_text
from ..core.types import TypedDict
from .base import RemovalPlan, Resource, Step, plan_files
from .login_probe import find_limit_defects, list_limits_files

LIMITS = "/etc/security/limits.d/90-edgelab.conf"
# Exists only while a file between these two lowers a limit.
LIMITS_OVERRIDE = "/etc/security/limits.d/zz-edgelab.conf"
PROFILE = "/etc/profile.d/edgelab-cuda.sh"
LOADER = "/etc/ld.so.conf.d/edgelab-cuda.conf"
# PAM reads this for every session, so it reaches `ssh board command` and cron too. No package owns it.
ENVIRONMENT = "/etc/environment"
GPU_GROUPS = ("video", "render")
# The default of fs.nr_open. With a limit above it, nobody could log in.
MAX_OPEN_FILES = 1048576

FILE_HEADER = "# Managed by edgelab.boards.\n"
BLOCK_START, BLOCK_END = "# BEGIN edgelab.boards\n", "# END edgelab.boards\n"
DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/usr/games:/usr/local/games"
# Debian's /etc/profile resets PATH after PAM has set it.
PROFILE_TEXT = f"""{FILE_HEADER}export CUDA_HOME="${{CUDA_HOME:-{paths.CUDA}}}"
case ":$PATH:" in *":{paths.CUDA}/bin:"*) ;; *) export PATH="{paths.CUDA}/bin:$PATH" ;; esac
"""


class LoginDesiredState(TypedDict):
    open_files: int
    cuda_environment: bool
    students: List[str]


class LoginSavedState(TypedDict, total=False):
    hard_limit: int
    # The (student, group) pairs that this resource added.
    memberships: List[Tuple[str, str]]


class LoginState(NamedTuple):
    files: FileStates
    has_cuda: bool
    hard_limit: int
    preceding_limits: str
    later_limits: str
    limit_defects: List[str]
    unknown_students: List[str]
    missing_memberships: List[Tuple[str, str]]


class LoginSettings(Resource[LoginDesiredState, LoginSavedState, LoginState]):
    name = "login_settings"

    @classmethod
    def plan_removal(cls, saved_state: LoginSavedState, instance: str) -> RemovalPlan:
        steps = [
            Step(f"remove {student} from {group}", partial(try_run, ["gpasswd", "--delete", student, group]))
            for student, group in saved_state.get("memberships", [])
        ]
        return RemovalPlan(LoginDesiredState(open_files=0, cuda_environment=False, students=[]), steps)

    def observe(self) -> LoginState:
        known, unknown, missing = [], [], []
        gids = get_gpu_groups()
        for student in self.desired_state["students"]:
            try:
                groups = os.getgrouplist(student, pwd.getpwnam(student).pw_gid)
            except KeyError:
                unknown.append(student)
            else:
                known.append(student)
                missing += [(student, name) for name, gid in gids.items() if gid not in groups]
        files = {
            path: read_file_state(path) for path in (LIMITS, LIMITS_OVERRIDE, PROFILE, LOADER, ENVIRONMENT)
        }
        # Later sessions have the managed limit, so the first reading is saved.
        hard_limit = self.saved_state.get("hard_limit") or resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        preceding_limits, later_limits = read_unmanaged_limits()
        return LoginState(
            files=files,
            has_cuda=os.path.isdir(paths.CUDA),
            hard_limit=hard_limit,
            preceding_limits=preceding_limits,
            later_limits=later_limits,
            limit_defects=find_limit_defects(self.desired_state["open_files"], known),
            # An account that only an earlier run listed may have been deleted since.
            unknown_students=[] if "boards_students" in self.inheritance.inherited_variables else unknown,
            missing_memberships=missing,
        )

    def plan(self, observed: LoginState) -> List[Step]:
        if observed.unknown_students:
            cause = f"The board has no account named {', '.join(observed.unknown_students)}."
            raise ProvisioningError(
                cause, "Run edgelab.boards.enroll to create them, or delete them from the class list."
            )
        open_files = self.desired_state["open_files"]
        with_cuda = self.desired_state["cuda_environment"] and observed.has_cuda
        files = {
            LIMITS: render_limits_file(open_files, observed.hard_limit, observed.preceding_limits),
            LIMITS_OVERRIDE: render_override_file(open_files, observed.later_limits),
            PROFILE: FileState(PROFILE_TEXT) if with_cuda else None,
            LOADER: FileState(f"{FILE_HEADER}{paths.CUDA}/lib64\n") if with_cuda else None,
            ENVIRONMENT: render_environment_file(observed.files[ENVIRONMENT], with_cuda),
        }
        steps = plan_files(files, observed.files)
        if observed.limit_defects and all(
            files[path] == observed.files[path] for path in (LIMITS, LIMITS_OVERRIDE)
        ):
            # No file of ours can repair this. The step shows as drift, and validate_result fails `site`.
            summary = f"fail to give logins {open_files} open files: {'; '.join(observed.limit_defects)}"
            steps.append(Step(summary, lambda: False))
        if files[LOADER] != observed.files[LOADER] or self.record.unfinished:
            steps.append(Step("refresh the loader's cache", partial(run_command, ["ldconfig"])))
        return steps + [
            Step(f"add {student} to {group}", partial(run_command, ["gpasswd", "--add", student, group]))
            for student, group in observed.missing_memberships
        ]

    def validate_result(self, observed: LoginState) -> None:
        if observed.limit_defects:
            raise ProvisioningError(
                f"Logins do not get {self.desired_state['open_files']} open files: "
                f"{'; '.join(observed.limit_defects)}.",
                "Correct that on the board, or set base_open_files to 0 to leave the limits to it.",
            )
        if observed.missing_memberships:
            student, group = observed.missing_memberships[0]
            cause = f"{student} was added to {group} in /etc/group, but a login does not get that group."
            raise ProvisioningError(cause, "Check the group line of /etc/nsswitch.conf on the board.")

    def record_intent(self, observed: LoginState) -> None:
        self.saved_state["hard_limit"] = observed.hard_limit
        added = {(student, group) for student, group in self.saved_state.get("memberships", [])}
        self.saved_state["memberships"] = sorted(added | set(observed.missing_memberships))


def get_gpu_groups() -> Dict[str, int]:
    """Return the gids of GPU_GROUPS, looked up by name: listing all groups can fetch an entire directory."""
    gids = {}
    for name in GPU_GROUPS:
        with contextlib.suppress(KeyError):
            gids[name] = grp.getgrnam(name).gr_gid
    return gids


def read_unmanaged_limits() -> Tuple[str, str]:
    """Return the text that pam_limits reads before LIMITS, and after it. A later line overrides an earlier."""
    config, *files = list_limits_files()
    earlier = [config, *(path for path in files if path < LIMITS)]
    later = [path for path in files if path > LIMITS and path != LIMITS_OVERRIDE]
    before, after = ("\n".join(read_text(path) or "" for path in group) for group in (earlier, later))
    return before, after


def parse_open_file_limits(text: str, domain: str) -> Dict[str, float]:
    """Return the soft and hard limits that `text` sets for the pam_limits `domain`."""
    pattern = r"(?i:(soft|hard|-)[ \t]+nofile[ \t]+(\d+|unlimited|infinity|-1))"
    return {
        limit_type: float(value if value.isdigit() else "inf")
        for kind, value in re.findall(rf"^[ \t]*{re.escape(domain)}[ \t]+{pattern}", text, re.MULTILINE)
        for limit_type in (("soft", "hard") if kind == "-" else (kind.lower(),))
    }


def render_limits_file(open_files: int, hard_limit: int, preceding_limits: str = "") -> Optional[FileState]:
    """Return a file that raises the limits to `open_files`, and never lowers one."""
    lines = []
    for domain in ("*", "root"):  # `*` does not cover root.
        current = {"soft": 0, "hard": hard_limit, **parse_open_file_limits(preceding_limits, domain)}
        lines += [f"{domain} {kind} nofile {open_files}\n" for kind in current if current[kind] < open_files]
    return FileState(FILE_HEADER + "".join(lines)) if lines else None


def render_override_file(open_files: int, later_limits: str) -> Optional[FileState]:
    """Return a file that restores the limits that `later_limits` sets below `open_files`."""
    lines = [
        f"{domain} {kind} nofile {open_files}\n"
        for domain in ("*", "root")
        for kind, limit in parse_open_file_limits(later_limits, domain).items()
        if limit < open_files
    ]
    return FileState(FILE_HEADER + "".join(lines)) if lines else None


def parse_environment_file(content: str) -> Dict[str, str]:
    """Parse `content` as pam_env does: # starts a comment even inside quotes, and a backslash joins two lines."""
    joined = re.sub(r"\\[ \t]*\n", "", re.sub(r"(?m)^[ \t]*(#.*)?\n", "", content))
    return dict(re.findall(r"""^[ \t]*(?:export )?(\w+)=["']?([^"'#\r\n]*)""", joined, re.MULTILINE))


def render_environment_file(current: Optional[FileState], with_cuda: bool) -> Optional[FileState]:
    """Return `current` with the managed block last, or without it. PAM expands nothing, so it repeats PATH."""
    before = current.content if current else ""
    # Only managed lines are deleted, so a missing end marker or a line added inside loses nothing of the admin's.
    managed_pattern = rf'(?:CUDA_HOME={paths.CUDA}\n)?(?:PATH="{paths.CUDA}/bin:.*"\n)?'
    content = re.sub(re.escape(BLOCK_START) + managed_pattern, "", before).replace(BLOCK_END, "")
    if with_cuda:
        variables = parse_environment_file(content)
        directories = variables.get("PATH", DEFAULT_PATH).split(":")
        lines = [] if "CUDA_HOME" in variables else [f"CUDA_HOME={paths.CUDA}\n"]
        if f"{paths.CUDA}/bin" not in directories:
            lines.append('PATH="{}"\n'.format(":".join([f"{paths.CUDA}/bin", *directories])))
        separator = "\n" if content and not content.endswith("\n") else ""
        content += "".join([separator, BLOCK_START, *lines, BLOCK_END])
    return current if content == before else FileState(content, current.mode if current else 0o644)
