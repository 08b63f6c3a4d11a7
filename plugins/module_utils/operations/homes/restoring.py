"""Puts an archive's files back in a home, with the student's privileges, and overwrites none."""

import os
import pwd
import stat
import subprocess
import tempfile
from typing import IO, List, Sequence, Union

from ...core.artifacts import hash_stream
from ...core.disks import describe_shortage, get_disk
from ...core.errors import ProvisioningError
from ...core.files import remove_path
from ...core.types import TypedDict
from ...resources.enroll.users import switch_user
from .packing import read_log_tail, start_as_user
from .scan import EXCLUDED_PATHS, STAGING_NAME, describe_content, is_from_skeleton

EXTRACT_TIMEOUT_SECONDS = 4 * 3600
# A student's read-only directories would stop rm.
_DELETE_SCRIPT = '[ -L "$1" ] || chmod -R u+rwX -- "$1" 2>/dev/null; rm -rf -- "$1"'


class RestoreResult(TypedDict):
    restored_count: int
    # Paths at which the home already has something else.
    kept_paths: List[str]


def require_space(name: str, archive_bytes: int, unpacked_bytes: int) -> None:
    disk = get_disk(pwd.getpwnam(name).pw_dir)
    cause = describe_shortage(
        disk.mount, disk.free_bytes, archive_bytes + unpacked_bytes, f"the home of {name}"
    )
    if cause:
        raise ProvisioningError(cause, "Free some space there, then run again.")


def restore_home(name: str, archive_path: str, sha256: str) -> RestoreResult:
    """Restore from the uploaded `archive_path`, and delete that file.

    Files are extracted beside the home's own and then moved, so an interruption leaves none truncated.
    """
    account = pwd.getpwnam(name)
    staging_directory = os.path.join(account.pw_dir, STAGING_NAME)
    delete_command = ["sh", "-c", _DELETE_SCRIPT, "sh", staging_directory]
    try:
        _run_as_user(account, delete_command)
        with switch_user(account):
            os.mkdir(staging_directory, 0o700)
        with open(archive_path, "rb", buffering=0) as archive:
            _verify_upload(archive, sha256, name)
            extract_command = ["tar", "--extract", "--gzip", "--preserve-permissions", "--file=-"]
            _run_as_user(account, [*extract_command, f"--directory={staging_directory}"], archive)
        os.sync()
        with switch_user(account):
            return merge_directory(staging_directory, account.pw_dir)
    finally:
        remove_path(archive_path)
        _run_as_user(account, delete_command)


def _verify_upload(archive: IO[bytes], sha256: str, name: str) -> None:
    if hash_stream(archive) != sha256:
        raise ProvisioningError(f"The archive of {name} was corrupted during the upload.", "Run again.")
    archive.seek(0)


def _run_as_user(
    account: pwd.struct_passwd, command: Sequence[str], stdin: Union[IO[bytes], int] = subprocess.DEVNULL
) -> None:
    with tempfile.TemporaryFile() as log, start_as_user(
        account, command, stdin=stdin, stdout=log, stderr=log
    ) as process:
        try:
            output = (read_log_tail(log) or "it was killed") if process.wait(EXTRACT_TIMEOUT_SECONDS) else ""
        except subprocess.TimeoutExpired:
            output = f"it did not finish within {EXTRACT_TIMEOUT_SECONDS} s"
    if output:
        cause = f"{command[0]} failed in the home of {account.pw_name}: {output}"
        raise ProvisioningError(cause, "Check the free space and that home's permissions, then run again.")


def merge_directory(source_root: str, home: str) -> RestoreResult:
    """Move to `home` whatever of `source_root` it lacks. Only an unmodified file of the skeleton is replaced."""
    result, pending = RestoreResult(restored_count=0, kept_paths=[]), [""]
    while pending:
        directory = pending.pop()
        os.chmod(os.path.join(source_root, directory), 0o700)
        for name in sorted(os.listdir(os.path.join(source_root, directory))):
            path = os.path.join(directory, name)
            source, target = os.path.join(source_root, path), os.path.join(home, path)
            if path in EXCLUDED_PATHS:
                continue
            if _is_directory(source) and _is_directory(target):
                pending.append(path)
            elif not os.path.lexists(target) or _is_replaceable(path, source, target):
                _move_entry(source, target)
                result["restored_count"] += 1
            elif not _is_same_entry(source, target):
                result["kept_paths"].append(path)
    return result


def _is_directory(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _is_same_entry(source: str, target: str) -> bool:
    is_same_type = stat.S_IFMT(os.lstat(source).st_mode) == stat.S_IFMT(os.lstat(target).st_mode)
    return is_same_type and describe_content(source) == describe_content(target)


def _is_replaceable(path: str, source: str, target: str) -> bool:
    if _is_directory(source) or _is_directory(target) or _is_same_entry(source, target):
        return False
    content = describe_content(target)
    return content is not None and is_from_skeleton(path, content)


def _move_entry(source: str, target: str) -> None:
    mode = stat.S_IMODE(os.lstat(source).st_mode)
    # Moving a directory rewrites its `..`, which requires permission to write to it.
    is_read_only = _is_directory(source) and not mode & stat.S_IWUSR
    if is_read_only:
        os.chmod(source, mode | stat.S_IWUSR)
    os.rename(source, target)
    if is_read_only:
        os.chmod(target, mode)
