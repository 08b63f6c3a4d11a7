"""The changes to a board, in an order in which no failure locks the admin out."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ....module_utils.core.errors import ProvisioningError
from ....module_utils.resources.base import Resource, ResourceResult
from ....module_utils.resources.clock import BoardClock, ClockDesiredState
from ....module_utils.resources.enroll.accounts import AdminAccount, AdminDesiredState
from ....module_utils.resources.enroll.host_keys import HostKeys, HostKeysDesiredState, IdentityDesiredState
from ....module_utils.resources.enroll.host_name import HostName, HostNameDesiredState
from ....module_utils.resources.enroll.image_passwords import ImagePasswords, ImagePasswordsDesiredState
from ....module_utils.resources.enroll.machine_id import MachineId
from ....module_utils.resources.enroll.password_logins import PasswordLogins, PasswordLoginsDesiredState
from ....module_utils.resources.enroll.passwords import Passwords, PasswordsDesiredState
from ....module_utils.resources.students.accounts import CREATION_PREFIX, StudentAccounts
from ....module_utils.system.facts.gather import gather_facts
from ...board.board import Board
from ...board.connection import PrivilegeError, UnreachableError
from ...core.errors import deserialize_errors
from ...core.text import join_names
from ..findings import list_admin_names
from .contact import Login, get_contact, trust_host_key
from .identity import HostIdentity, IdentityHistory, validate_aliases
from .options import EnrollOptions
from .public_keys import find_admin_key, format_fingerprint, parse_bare_keys
from .session import AuthenticationError, FirstBootError, SshSession
from .ssh import SshClient
from .students import get_desired_students

SSHD_RESTART_SECONDS = 15


class Enrollment:
    def __init__(
        self, board: Board, ssh: SshClient, options: EnrollOptions, login: Login, identity: HostIdentity
    ) -> None:
        self._board, self._ssh, self._options = board, ssh, options
        self._admin = ssh.user
        self._login = login
        self._identity = identity
        self._history = IdentityHistory.from_settings(board.settings)
        self._results: list[ResourceResult] = []
        # These concern single students, and so stop nothing.
        self.student_errors = list(options.students.errors)

    def enroll_board(self) -> list[ResourceResult]:
        peers = self._validate_identity()
        shared = self._history.find_shared_identifiers(self._identity, peers)
        if self._ssh.candidate_file.exists():
            trust_host_key(self._board, self._ssh, parse_bare_keys(self._ssh.known_hosts.list_keys())[0])
        has_key = self._login == Login(self._admin, "key")
        admin_account = self._get_desired_admin(has_key)
        self._record_identity(self._identity)
        with self._become_root(self._login.open_session(self._ssh, self._options)):
            self._board.state.facts = self._board.query(gather_facts)
            self._results += self._board.converge_each(
                # First, since a password that is set in 1970 counts as expired.
                (BoardClock, ClockDesiredState(not_before=int(time.time()))),
                (HostName, self._get_desired_host_name()),
                (AdminAccount, admin_account),
            )
            self._enroll_students(peers)
            if has_key or self._board.check_mode:
                self._secure_board(shared)
                return self._results
        with self._become_root(self._open_key_session()):
            self._secure_board(shared)
        return self._results

    def _get_desired_host_name(self) -> HostNameDesiredState:
        is_default = not self._board.settings.is_set("enroll_hostname")
        return HostNameDesiredState(
            hostname=self._options.hostname, inventory_name=self._board.host, is_default=is_default
        )

    def _enroll_students(self, peers: list[HostIdentity]) -> None:
        identities = [self._identity, *peers]
        desired_state = get_desired_students(
            self._board, self._options, self._admin, identities, self.student_errors
        )
        if desired_state:
            result = self._converge_resource(StudentAccounts, desired_state)
            self.student_errors += deserialize_errors(result["outputs"].pop("errors")).errors
            if created := [
                step.removeprefix(CREATION_PREFIX)
                for step in result["steps"]
                if step.startswith(CREATION_PREFIX)
            ]:
                verb = "Would create" if self._board.check_mode else "Created"
                self._board.state.add_notes(f"{verb} the accounts {join_names(created)}.")

    def _secure_board(self, shared: set[str]) -> None:
        """Apply the changes that are safe only after the admin has become root with a key login."""
        if self._options.identity != "keep":
            # Nothing shows whether a host key came with the image, from which anyone could have it.
            self._regenerate_host_keys(IdentityDesiredState(shared=sorted(shared), distrust_image=True))
            if (distrust_image := self._options.identity == "new") or shared:
                self._regenerate_machine_id(
                    IdentityDesiredState(shared=sorted(shared), distrust_image=distrust_image)
                )
        self._remove_previous_keys()
        if self._options.new_password:
            self._change_passwords(self._options.new_password)
        if self._options.password_logins is not None:
            self._set_password_logins(self._options.password_logins)
        self._report_open_access()

    def _report_open_access(self) -> None:
        options = self._options
        admins = [self._admin, *list_admin_names(self._board.settings)]
        # In check mode the passwords are still those that this run would change or disable.
        if not (self._board.check_mode and (options.new_password or options.password_logins is False)):
            self._converge_resource(ImagePasswords, ImagePasswordsDesiredState(admins=admins))

    def _validate_identity(self) -> list[HostIdentity]:
        """Reject a board that has another name too. Return the identities of the run's other boards."""
        inventory = set(self._board.settings.variables["groups"]["all"]) - {self._board.host}
        peers = [contact[1] for host in sorted(inventory) if (contact := get_contact(host).load())]
        validate_aliases(self._identity, peers)
        if not self._options.renamed:
            self._history.validate_address(self._identity, inventory, peers)
            if not self._options.reflashed:
                self._history.validate_rename(self._identity, inventory - {peer.host for peer in peers})
        return peers

    def _get_desired_admin(self, has_key: bool) -> AdminDesiredState:
        options, admin = self._options, self._admin
        keys = list(options.keys)
        if not has_key and not keys:
            identities_only = self._ssh.get_setting("identitiesonly") == "yes"
            keys = [find_admin_key(self._ssh.get_paths("identityfile"), identities_only)]
        grant_sudo = options.factory_user not in (None, admin) and admin != "root"
        password = options.new_password if grant_sudo else None
        return {"admin": admin, "grant_sudo": grant_sudo, "keys": keys, "password": password}

    @contextlib.contextmanager
    def _become_root(self, session: SshSession) -> Iterator[None]:
        with session, session.redirect_ansible():
            self._find_sudo_password(session.user, session.password)
            try:
                yield
            finally:
                self._board.discard_python()
                # Later tasks cannot assume that a login works.
                self._board.state.python = None

    def _find_sudo_password(self, user: str, preferred_password: str | None) -> None:
        """Try each password, since boards of one fleet may have the factory password or the new one."""
        new, configured = self._options.new_password, [self._ssh.connection.sudo_password, self._ssh.password]
        # The most likely password is first, since each failed attempt costs seconds.
        fallbacks = [*configured, new] if self._login == Login(user, "initial") else [new, *configured]
        candidates = dict.fromkeys([preferred_password, *fallbacks])
        passwords: list[str | None] = [*filter(None, candidates)] or [None]
        for password in passwords:
            self._ssh.connection.set_sudo_password(password)
            try:
                output = self._board.connection.run_shell("echo uid=$(id -u)")
            except PrivilegeError:
                if password == passwords[-1]:
                    raise
            else:
                if "uid=0" not in output.split():
                    raise PrivilegeError(f"{user} did not become root.", "Use an account that may run sudo.")
                return

    def _open_key_session(self) -> SshSession:
        """Log in with a key, on a connection that is independent of the open one."""
        deadline = time.monotonic() + SSHD_RESTART_SECONDS
        while True:
            try:
                return SshSession(self._ssh, self._admin)
            except AuthenticationError:
                raise ProvisioningError(
                    f"The key is installed, but does not log in as {self._admin}. Password logins stay as they were.",
                    "Check that enroll_keys has the key that ssh uses, that the home directory is writable by its "
                    "owner alone, and what `journalctl -u ssh` says on the board.",
                ) from None
            except FirstBootError, UnreachableError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(1)

    def _regenerate_host_keys(self, desired_state: IdentityDesiredState) -> None:
        result = self._converge_resource(HostKeys, HostKeysDesiredState(**desired_state, trusted=[]))
        staged_keys = result["outputs"]["staged"] if result["changed"] else []
        if self._board.check_mode or not staged_keys:
            return
        # They came through the verified connection, and are trusted before sshd presents them.
        keys = parse_bare_keys(staged_keys)
        if keys != staged_keys:
            raise ProvisioningError("The new host keys are malformed, so the old ones stay.", "Run again.")
        self._ssh.known_hosts.add_keys(keys)
        self._converge_resource(HostKeys, HostKeysDesiredState(**desired_state, trusted=keys))
        self._ssh.known_hosts.remove_keys(result["outputs"]["keys"])
        self._record_identity(replace(self._identity, keys=sorted(keys)))
        self._open_key_session().close()
        fingerprints = ", ".join(map(format_fingerprint, keys))
        self._board.state.add_notes(f"It has unique host keys now: {fingerprints}.")

    def _regenerate_machine_id(self, desired_state: IdentityDesiredState) -> None:
        result = self._converge_resource(MachineId, desired_state)
        if result["changed"] and not self._board.check_mode:
            self._record_identity(replace(self._identity, machine_id=result["outputs"]["machine_id"]))
            note = "It has a unique machine id now, so DHCP may change its address at the next boot."
            self._board.state.add_notes(note)

    def _remove_previous_keys(self) -> None:
        """Finish an interrupted regeneration: clones may still have the previous keys."""
        previous_keys = {*identity.keys for identity in self._history.list_identities(self._board.host)}
        previous_keys -= set(self._identity.keys)
        if previous_keys and not self._board.check_mode:
            recorded_keys = set(self._ssh.known_hosts.list_keys())
            if recorded_keys & previous_keys and recorded_keys & set(self._identity.keys):
                self._ssh.known_hosts.remove_keys(previous_keys)

    def _change_passwords(self, password: str) -> None:
        passwords = dict.fromkeys(filter(None, (self._admin, self._options.factory_user)), password)
        result = self._converge_resource(Passwords, PasswordsDesiredState(passwords=passwords))
        if result["changed"] and not self._board.check_mode:
            self._find_sudo_password(self._admin, password)

    def _set_password_logins(self, allowed: bool) -> None:
        students = self._options.students
        users = [self._admin, *filter(None, [self._options.factory_user]), *students.details]
        desired_state = PasswordLoginsDesiredState(allowed=allowed, users=users)
        result = self._converge_resource(PasswordLogins, desired_state)
        if allowed or not result["changed"]:
            return
        if not self._board.check_mode:
            try:
                self._open_key_session().close()
            except ProvisioningError:
                self._converge_resource(PasswordLogins, PasswordLoginsDesiredState(allowed=True, users=users))
                raise
        rows = students.roster.rows
        names = [
            name
            for name, student in students.details.items()
            if student.password and not (student.keys or (name in rows and rows[name].keys))
        ]
        if names:
            note = f"Without password logins, these students require an SSH key: {', '.join(names)}."
            self._board.state.add_notes(note)

    def _converge_resource[D](self, kind: type[Resource[D, Any, Any]], desired_state: D) -> ResourceResult:
        self._results.append(self._board.converge(kind, desired_state))
        return self._results[-1]

    def _record_identity(self, identity: HostIdentity) -> None:
        self._identity = identity
        if not self._board.check_mode:
            self._history.add_identity(self._identity)
