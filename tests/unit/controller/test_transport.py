import os
import subprocess
import sys
import time

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.core import paths
from ansible_collections.edgelab.boards.plugins.module_utils.core.commands import CommandError, run_command
from ansible_collections.edgelab.boards.plugins.module_utils.core.errors import ProvisioningError
from ansible_collections.edgelab.boards.plugins.module_utils.operations.snapshot import collect_snapshot
from ansible_collections.edgelab.boards.plugins.plugin_utils.board import transport
from ansible_collections.edgelab.boards.plugins.plugin_utils.board.board import Board
from ansible_collections.edgelab.boards.plugins.plugin_utils.board.connection import UnreachableError
from ansible_collections.edgelab.boards.plugins.plugin_utils.board.transport import (
    PythonStartError,
    create_request,
    get_result,
    send_request,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.settings.settings import Settings
from ansible_collections.edgelab.boards.plugins.plugin_utils.state.host import HostRunState

from tools.conda import ensure_conda_prefix

SALT = "a 'secret' \\ 板 {{ x }}"


class LocalConnection:
    def __init__(self):
        self.input_sizes = []

    def run_shell(self, command, stdin):
        self.command = command
        self.input_sizes.append(len(stdin))
        process = subprocess.run(["sh", "-c", command], input=stdin, capture_output=True)
        return f"{process.stderr.decode()}\n{process.stdout.decode()}"


@pytest.fixture(autouse=True)
def code_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(paths, "STATE", str(tmp_path / "state"))
    monkeypatch.setattr(paths, "CODE_CACHE", str(tmp_path / "code"))
    return tmp_path / "code"


SNAPSHOT_REQUEST = create_request(collect_snapshot, {}, SALT, [], 0)


@pytest.mark.parametrize("is_python_36", [False, True])
def test_the_first_existing_python_responds(is_python_36):
    python = (
        str(ensure_conda_prefix("python", ["python=3.6"]) / "bin/python3") if is_python_36 else sys.executable
    )
    connection = LocalConnection()
    response = send_request(connection, ["/nowhere/python", python, "/bin/false"], SNAPSHOT_REQUEST)
    assert response["python"] == python
    assert response["python_version"] == ([3, 6] if is_python_36 else list(sys.version_info[:2]))
    assert get_result(response)["facts"]["glibc"] and get_result(response)["salt"] == SALT
    assert "secret" not in connection.command


def test_a_wrapper_script_keeps_its_name(tmp_path):
    wrapper = tmp_path / "my python"
    wrapper.write_text(f'#!/bin/sh\nexec {sys.executable} "$@"')
    wrapper.chmod(0o755)
    assert send_request(LocalConnection(), [str(wrapper), sys.executable], SNAPSHOT_REQUEST)["python"] == str(
        wrapper
    )


@pytest.mark.parametrize("python", ["/nowhere/python", "/bin/false", "/bin/echo"])
def test_a_program_that_is_not_python_raises_python_start_error(python):
    with pytest.raises(PythonStartError):
        send_request(LocalConnection(), [python], SNAPSHOT_REQUEST)


def test_a_crash_after_the_start_is_not_retryable():
    with pytest.raises(ProvisioningError, match=r"ended without a result.*TypeError") as raised:
        send_request(LocalConnection(), [sys.executable], create_request(run_command))
    assert not isinstance(raised.value, PythonStartError)


def test_an_error_keeps_its_class_from_board_to_controller():
    with pytest.raises(CommandError, match="status 1"):
        get_result(send_request(LocalConnection(), [sys.executable], create_request(run_command, ["false"])))


def test_a_board_cannot_raise_a_controller_class():
    with pytest.raises(ProvisioningError) as raised:
        get_result({"error": [UnreachableError.__name__, "Cause.", "Remedy.", {}]})
    assert type(raised.value) is ProvisioningError


def test_snapshot_notes_a_clock_that_is_ahead_once(monkeypatch):
    variables = {"ansible_python_interpreter": sys.executable, "boards_lock_timeout": 0}
    board = Board(HostRunState("nano"), LocalConnection(), Settings(variables), True, True, True)
    board.take_snapshot({})
    assert board.state.notes == []
    past = time.time() - 5 * 365.25 * 86400
    monkeypatch.setattr(time, "time", lambda: past)
    board.take_snapshot({})
    board.take_snapshot({})
    (note,) = board.state.notes
    assert note.startswith("The board's clock is 5.0 years ahead of the controller's.")


def call_echo(python=sys.executable):
    """Return the call's output, whether the code is cached afterwards, and the number of commands."""
    connection = LocalConnection()
    response = send_request(connection, [python], create_request(run_command, ["echo"]), is_code_cached=True)
    assert connection.input_sizes[0] < 3000
    return get_result(response), response["is_code_cached"], len(connection.input_sizes)


def test_code_is_cached_only_while_the_state_directory_exists(code_cache):
    assert call_echo() == ("\n", False, 2) and not code_cache.exists()
    os.mkdir(paths.STATE)
    assert call_echo() == ("\n", True, 2) and code_cache.stat().st_mode & 0o777 == 0o600
    assert call_echo() == ("\n", True, 1)
    assert call_echo(str(ensure_conda_prefix("python", ["python=3.6"]) / "bin/python3")) == ("\n", True, 1)
    os.rmdir(paths.STATE)
    assert call_echo() == ("\n", False, 1) and not code_cache.exists()


def test_truncated_or_outdated_code_cache_is_replaced(code_cache, monkeypatch, new_run):
    os.mkdir(paths.STATE)
    call_echo()
    code_cache.write_bytes(code_cache.read_bytes()[:-100])
    assert call_echo() == ("\n", True, 2)
    sources = transport.read_board_sources()
    sources["edgelab/core/commands.py"] += "\ndef run_command(command): return 'upgraded'"
    monkeypatch.setattr(transport, "read_board_sources", lambda: sources)
    new_run()
    assert call_echo() == ("upgraded", True, 2)


def test_batch_stops_at_its_first_error(tmp_path):
    variables = {"ansible_python_interpreter": sys.executable}
    board = Board(HostRunState("nano"), LocalConnection(), Settings(variables), True, True, True)
    commands = (["echo", "first"], ["false"], ["touch", str(tmp_path / "third")])
    results = board.query_each(*(create_request(run_command, command) for command in commands))
    assert next(results) == "first\n"
    with pytest.raises(CommandError, match="status 1"):
        next(results)
    assert not (tmp_path / "third").exists()
