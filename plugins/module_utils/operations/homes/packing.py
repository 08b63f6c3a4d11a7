"""Surveys and archives homes. Every file is read with its student's privileges."""

import contextlib
import hashlib
import os
import pwd
import select
import subprocess
import tempfile
from functools import partial
from typing import IO, Any, Dict, Iterator, List, Optional, Sequence, Tuple, cast

from ...core import paths
from ...core.commands import ENVIRONMENT, get_output_tail
from ...core.disks import MIB, RESERVED_BYTES, format_size, get_disk
from ...core.errors import ProvisioningError
from ...core.files import remove_path
from ...core.types import ErrorReport, TypedDict
from ...resources.enroll.privileges import find_privileged_accounts
from ...resources.enroll.users import drop_privileges, find_account, is_system_account, switch_user
from ...resources.students.accounts import list_managed_accounts
from .scan import HomeListing, fingerprint_home, is_unmodified, list_home

# One fixed path, so that the next run deletes what a killed one left.
ARCHIVE = f"{paths.STATE}/home.tar.gz"
# A student can stop a process that runs as them.
STALL_TIMEOUT_SECONDS = 600
_LISTED_PATH_COUNT = 3


class HomeSurvey(TypedDict, total=False):
    """`error`, or the other keys."""

    error: ErrorReport
    fingerprint: str
    # A description of the paths that the student cannot read, or "".
    unreadable: str


class PackedHome(TypedDict):
    sha256: str
    size: int
    entry_count: int
    # None if the home changed meanwhile.
    fingerprint: Optional[str]


def find_student_accounts(listed_names: Sequence[str]) -> Dict[str, pwd.struct_passwd]:
    """Return the accounts that `enroll` manages, locked ones included, and the other listed students."""
    managed = list_managed_accounts()
    listed = [
        account
        for account in map(find_account, listed_names)
        if account and account.pw_name not in managed and not is_system_account(account)
    ]
    privileged = find_privileged_accounts(listed)
    return {
        **managed,
        **{account.pw_name: account for account in listed if account.pw_name not in privileged},
    }


def scan_home(account: pwd.struct_passwd) -> Tuple[HomeListing, str]:
    """Return the listing and the fingerprint."""
    try:
        with switch_user(account):
            listing = list_home(account.pw_dir)
            return listing, fingerprint_home(account.pw_dir, listing)
    except OSError as error:
        cause = f"The home of {account.pw_name} cannot be read: {error.filename!r}: {error.strerror}."
        raise ProvisioningError(cause, "Check that path on the board, then run again.") from None


def survey_home(account: pwd.struct_passwd) -> HomeSurvey:
    try:
        listing, fingerprint = scan_home(account)
    except ProvisioningError as error:
        return {"error": {"cause": error.cause, "remedy": error.remedy}}
    shown = [repr(path[:200]) for path in listing.unreadable[:_LISTED_PATH_COUNT]]
    excess_count = len(listing.unreadable) - len(shown)
    unreadable = ", ".join(shown) + (f" and {excess_count} more" if excess_count else "")
    return {"fingerprint": fingerprint, "unreadable": unreadable}


def survey_homes(listed_names: List[str]) -> Dict[str, HomeSurvey]:
    return {
        name: survey_home(account) for name, account in sorted(find_student_accounts(listed_names).items())
    }


@contextlib.contextmanager
def start_as_user(
    account: pwd.struct_passwd, command: Sequence[str], **streams: Any
) -> Iterator["subprocess.Popen[bytes]"]:
    process = subprocess.Popen(
        command,
        env={**ENVIRONMENT, "HOME": account.pw_dir},
        cwd="/",
        preexec_fn=partial(drop_privileges, account),
        start_new_session=True,
        **streams,
    )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def read_log_tail(log: IO[bytes]) -> str:
    log.seek(0)
    return get_output_tail(log.read(MIB).decode("utf-8", "replace"))


def pack_home(name: str) -> PackedHome:
    """Write the home of `name` to ARCHIVE, which only the account that ran sudo can read."""
    account = pwd.getpwnam(name)
    listing, fingerprint = scan_home(account)
    delete_archive()
    os.makedirs(paths.STATE, exist_ok=True)
    with open(os.open(ARCHIVE, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as archive:
        os.fchown(archive.fileno(), int(os.environ.get("SUDO_UID", 0)), -1)
        sha256, has_warnings = _write_archive(account, listing, archive)
        size = archive.tell()
    with switch_user(account):
        is_consistent = not has_warnings and is_unmodified(listing, list_home(account.pw_dir))
    return {
        "sha256": sha256,
        "size": size,
        "entry_count": len(listing.entries),
        "fingerprint": fingerprint if is_consistent else None,
    }


def _write_archive(account: pwd.struct_passwd, listing: HomeListing, archive: IO[bytes]) -> Tuple[str, bool]:
    """Return the checksum, and whether tar found a file changed or gone."""
    command = [
        *(
            "tar",
            "--create",
            "--format=gnu",
            "--sparse",
            "--use-compress-program=gzip -1",
            "--ignore-failed-read",
        ),
        *(f"--directory={account.pw_dir}", "--no-recursion", "--no-unquote", "--null", "--files-from=-"),
    ]
    digest, max_bytes = hashlib.sha256(), get_disk(ARCHIVE).free_bytes - RESERVED_BYTES
    with tempfile.TemporaryFile() as names, tempfile.TemporaryFile() as log:
        # Depth first, since tar applies a directory's mode on leaving it. With ./, no name looks like an option.
        ordered_paths = sorted(listing.entries, key=lambda path: path.split("/"))
        names.write(b"".join(os.fsencode(f"./{path}\0") for path in ordered_paths))
        names.seek(0)
        with start_as_user(account, command, stdin=names, stdout=subprocess.PIPE, stderr=log) as process:
            for chunk in _read_chunks(cast(IO[bytes], process.stdout).fileno(), account.pw_dir):
                if archive.tell() + len(chunk) > max_bytes:
                    raise ProvisioningError(
                        f"The archive of {account.pw_dir} does not fit in the {format_size(max(max_bytes, 0))} "
                        f"that {paths.STATE} can spare.",
                        "Free some space on the board, then run again.",
                    )
                digest.update(chunk)
                archive.write(chunk)
            status = process.wait()
        output = read_log_tail(log)
    # 1 means that a file changed while tar read it.
    if status not in (0, 1):
        raise ProvisioningError(f"tar failed for {account.pw_dir}: {output or status}", "Run again.")
    return digest.hexdigest(), bool(status or output)


def _read_chunks(descriptor: int, home: str) -> Iterator[bytes]:
    while select.select([descriptor], [], [], STALL_TIMEOUT_SECONDS)[0]:
        chunk = os.read(descriptor, MIB)
        if not chunk:
            return
        yield chunk
    raise ProvisioningError(f"tar wrote nothing of {home} for {STALL_TIMEOUT_SECONDS} s.", "Run again.")


def delete_archive() -> None:
    remove_path(ARCHIVE)
