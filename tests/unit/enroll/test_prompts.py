import contextlib
from types import SimpleNamespace

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.core.errors import ProvisioningError
from ansible_collections.edgelab.boards.plugins.plugin_utils.workflows.enroll.session import (
    AuthenticationError,
    PasswordExpiredError,
    SshSession,
    change_expired_password,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.workflows.enroll.terminal import Terminal


@pytest.fixture
def fake_ssh(tmp_path):
    """An ssh that only shows these prompts, and writes the responses to tmp_path/responses."""
    script = 'for prompt; do printf "$prompt" >/dev/tty; read -r response; echo "$response" >>"$0"; done'

    def create_ssh(*prompts):
        return SimpleNamespace(
            build_command=lambda *_, **__: ["sh", "-c", script, str(tmp_path / "responses"), *prompts],
            create_socket_path=lambda: tmp_path / "socket",
            get_setting={"hostname": "nano", "hostkeyalias": ""}.get,
        )

    return create_ssh


@pytest.mark.parametrize("prompt", ["me@gateway's password: ", "(me@nano2) Password: ", "Go on (yes/no)? "])
def test_jump_host_receives_no_password(fake_ssh, tmp_path, prompt):
    with pytest.raises(ProvisioningError, match="A jump host prompts"):
        SshSession(fake_ssh(prompt), "lab", "s3cret")
    assert not (tmp_path / "responses").exists() or "s3cret" not in (tmp_path / "responses").read_text()


@pytest.mark.parametrize(
    ("second_prompt", "expected_error"),
    [("(new@nano) Password: ", AuthenticationError), ("(current) UNIX password: ", PasswordExpiredError)],
)
def test_session_sends_password_once(fake_ssh, tmp_path, second_prompt, expected_error):
    with pytest.raises(expected_error):
        SshSession(fake_ssh("new@nano's password: ", second_prompt), "new", "s3cret")
    assert (tmp_path / "responses").read_text().split() == ["s3cret"]


def test_expired_password_change_responds_to_each_prompt(fake_ssh, tmp_path):
    prompts = ["(current) UNIX password: ", "Enter new UNIX password: ", "Retype new UNIX password: "]
    change_expired_password(fake_ssh("root@nano's password: ", *prompts), "root", "1234", "s3cret")
    assert (tmp_path / "responses").read_text().split() == ["1234", "1234", "s3cret", "s3cret"]


def test_rejected_password_change_reports_reason(fake_ssh):
    ssh = fake_ssh("New password: ", "Retype new password: ", "Too short.\\nNew password: ")
    with pytest.raises(ProvisioningError, match="Too short") as raised:
        change_expired_password(ssh, "root", "1234", "s3cret")
    assert "s3cret" not in str(raised.value)


def test_terminal_output_omits_echoed_response(fake_ssh):
    with contextlib.closing(Terminal(fake_ssh("Password: ").build_command())) as terminal:
        assert terminal.wait_for_prompt() == "Password:"
        terminal.send_response("s3cret")
        assert terminal.wait_for_prompt() is None and terminal.output == "Password: \n"
