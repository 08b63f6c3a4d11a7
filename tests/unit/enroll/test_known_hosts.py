import subprocess
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.core.errors import ProvisioningError
from ansible_collections.edgelab.boards.plugins.plugin_utils.workflows.enroll.known_hosts import KnownHosts


@pytest.mark.parametrize("hashed", [False, True])
@pytest.mark.parametrize("name", ["nano", "[nano]:2222", "fe80::1"])
def test_add_keys_is_idempotent_and_reversible(tmp_path, generate_key, name, hashed):
    path, key, other_key = tmp_path / "new/known_hosts", generate_key("a"), generate_key("b")
    known_hosts = KnownHosts(name, [path], hashed)
    known_hosts.add_keys([key])
    known_hosts.add_keys([key, other_key])
    assert known_hosts.list_keys() == [key, other_key]
    assert (name in path.read_text()) != hashed
    known_hosts.remove_keys([key])
    assert known_hosts.list_keys() == [other_key]


def test_remove_keys_keeps_other_hosts_and_malformed_lines(tmp_path, generate_key):
    key, path = generate_key("old"), tmp_path / "known_hosts"
    unchanged_text = (
        f"# caf\xe9\n\nnonsense\n@cert-authority * {key}\n@revoked nano {key}\n[nano]:2222 {key}\n"
    )
    path.write_bytes(
        f"{unchanged_text}NANO,orin {key} a note\n  nano {key}\n10.0.0.5 {key}\nna* {key}".encode("latin-1")
    )
    known_hosts = KnownHosts("nano", [path], addresses=["10.0.0.5"])
    known_hosts.remove_keys([key])
    assert path.read_bytes() == f"{unchanged_text}orin {key} a note\nna*,!nano {key}\n".encode("latin-1")
    assert known_hosts.list_keys() == [] and KnownHosts("nana", [path]).list_keys() == [key]


def test_remove_keys_finds_hashed_lines_in_all_files(tmp_path, generate_key):
    key, files = generate_key("old"), [tmp_path / "missing", tmp_path / "second"]
    files[1].write_text(f"nano {key}\norin {key}\n")
    subprocess.run(["ssh-keygen", "-H", "-f", files[1]], check=True, capture_output=True)
    KnownHosts("nano", files).remove_keys([key])
    assert KnownHosts("nano", files).list_keys() == [] and KnownHosts("orin", files).list_keys() == [key]
    assert not files[0].exists()


def test_add_keys_preserves_symlink_and_mode(tmp_path, generate_key):
    target, symlink = tmp_path / "target", tmp_path / "symlink"
    target.touch(0o640)
    symlink.symlink_to(target)
    KnownHosts("nano", [symlink]).add_keys([generate_key("a")])
    assert symlink.is_symlink() and target.stat().st_mode & 0o777 == 0o640 and "nano " in target.read_text()


def test_concurrent_add_keys_loses_no_line(tmp_path, generate_key):
    key, path = generate_key("a"), tmp_path / "known_hosts"
    with ProcessPoolExecutor(8, get_context("fork")) as pool:
        for future in [
            pool.submit(KnownHosts(f"nano-{index}", [path]).add_keys, [key]) for index in range(40)
        ]:
            future.result()
    assert sorted(path.read_text().splitlines()) == sorted(f"nano-{index} {key}" for index in range(40))


def test_add_keys_reports_unwritable_file(tmp_path, generate_key):
    key = generate_key("a")
    with pytest.raises(ProvisioningError, match="a/known_hosts cannot be written"):
        KnownHosts("nano", [tmp_path / "a/known_hosts"]).add_keys([key])
