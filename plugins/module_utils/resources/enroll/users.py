"""Reads accounts, sets passwords, and acts with a user's privileges."""

import contextlib
import os
import pwd
import re
import subprocess
from typing import Dict, Iterator, List, Optional, Sequence

from ...core.commands import ENVIRONMENT, CommandResult, get_output_tail
from ...core.errors import ProvisioningError
from ...core.files import read_text

SHADOW = "/etc/shadow"
TIMEOUT_SECONDS = 30
MIN_REGULAR_UID, NOBODY_UID = 1000, 65534
NO_PASSWORD_HASHES = ("", "*", "!", "!!", "!*")


def find_account(name: str) -> Optional[pwd.struct_passwd]:
    try:
        return pwd.getpwnam(name)
    except KeyError:
        return None


def is_system_account(account: pwd.struct_passwd) -> bool:
    return account.pw_uid < MIN_REGULAR_UID or account.pw_uid == NOBODY_UID


def is_hash(password: str) -> bool:
    return bool(re.fullmatch(r"\$(1|5|6|y|2[aby])\$[./\w=$]{22,}", password, re.ASCII))


def read_shadow_entries() -> Dict[str, List[str]]:
    """Return the fields of shadow(5) for each local account."""
    entries = (line.split(":") for line in (read_text(SHADOW) or "").splitlines())
    return {entry[0]: entry for entry in entries if len(entry) == 9}


def read_password_hash(name: str) -> Optional[str]:
    """Return None if the account `name` is missing, or if a directory service provides it."""
    entry = read_shadow_entries().get(name)
    return entry[1] if entry else None


def verify_password(password: str, password_hash: str) -> bool:
    return bool(password_hash) and _hash_password(password, password_hash) == password_hash


def is_supported_hash(password_hash: str) -> bool:
    """Return whether libcrypt supports `password_hash`. Ubuntu 18.04 has neither yescrypt nor bcrypt."""
    return _hash_password("", password_hash).startswith(password_hash[:3])


def _hash_password(password: str, setting: str) -> str:
    # Python 3.13 has no crypt module. Imported here, since every snapshot loads this file.
    import ctypes

    crypt = ctypes.CDLL("libcrypt.so.1").crypt
    crypt.restype = ctypes.c_char_p
    return (crypt(password.encode(), setting.encode()) or b"").decode()


def set_password(name: str, password: str) -> None:
    # chpasswd stores any hash, even one that no login could ever match.
    if is_hash(password) and not is_supported_hash(password):
        cause = f"The password of {name} is a hash of a type that this board does not support."
        raise ProvisioningError(cause, "Generate it with `openssl passwd -6`, or specify the plain password.")
    flags = ["--encrypted"] if is_hash(password) else []
    status, output = _run_with_input(["chpasswd", *flags], f"{name}:{password}\n")
    if status:
        cause = f"chpasswd failed for {name}: {get_output_tail(output)}"
        raise ProvisioningError(cause, "Use another password.")


@contextlib.contextmanager
def switch_user(account: pwd.struct_passwd) -> Iterator[None]:
    """In this block, access files with only the privileges of `account`, so that their symlinks are harmless.

    Only the effective ids change, so the block must start no program: use `drop_privileges` for that.
    """
    uid, gid, groups = os.geteuid(), os.getegid(), os.getgroups()
    try:
        os.initgroups(account.pw_name, account.pw_gid)
        os.setegid(account.pw_gid)
        os.seteuid(account.pw_uid)
        yield
    finally:
        os.seteuid(uid)
        os.setegid(gid)
        os.setgroups(groups)


def drop_privileges(account: pwd.struct_passwd) -> None:
    """Become `account` irreversibly. Call this in a child process."""
    os.initgroups(account.pw_name, account.pw_gid)
    os.setgid(account.pw_gid)
    os.setuid(account.pw_uid)


def _run_with_input(command: Sequence[str], input_text: str) -> CommandResult:
    try:
        process = subprocess.run(
            command,
            input=input_text.encode(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=ENVIRONMENT,
            cwd="/",
            start_new_session=True,
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return CommandResult(124, f"{command[0]} did not finish within {TIMEOUT_SECONDS} seconds.")
    return CommandResult(process.returncode, process.stdout.decode("utf-8", "replace"))
