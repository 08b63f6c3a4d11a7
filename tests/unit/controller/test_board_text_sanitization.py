import hashlib

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.core.errors import ProvisioningError
from ansible_collections.edgelab.boards.plugins.plugin_utils.core.text import sanitize_values
from ansible_collections.edgelab.boards.plugins.plugin_utils.reporting.table import align_columns
from ansible_collections.edgelab.boards.plugins.plugin_utils.store.debs import ensure_deb
from ansible_collections.edgelab.boards.plugins.plugin_utils.store.store import Store


def test_columns_align_with_wide_and_control_characters():
    assert align_columns([["实验板", "ok"], ["a\nb\x1b", "ok"]]) == ["实验板  ok", "a b     ok"]


def test_sanitize_values_keeps_newlines_and_replaces_control_characters():
    result = {"diff": [{"before": "a\x1b[2J\n\tb\x9b\u202e"}], "changed": True, "\x07": None}
    assert sanitize_values(result) == {"diff": [{"before": "a [2J\n\tb  "}], "changed": True, " ": None}


@pytest.mark.parametrize("name", ["../../../tree.deb", "{directory}/tree.deb"])
def test_store_deb_confines_board_supplied_name_to_entry(tmp_path, name):
    (tmp_path / "served").write_bytes(b"deb")
    store, checksum = Store(tmp_path / "store"), hashlib.sha256(b"deb").hexdigest()
    deb = {"url": (tmp_path / "served").as_uri(), "name": name.format(directory=tmp_path), "sha256": checksum}
    key = ensure_deb(store, deb)
    assert list(tmp_path.rglob("*.deb")) == [store.get_entry_directory(key) / "tree.deb"]


@pytest.mark.parametrize(("key", "name"), [("../..", "secret"), (None, "../../../secret")])
def test_file_reference_cannot_point_outside_store(tmp_path, key, name):
    (tmp_path / "secret").write_bytes(b"secret")
    store = Store(tmp_path / "store")
    entry = store.ensure_entry(
        "wheel", 1, lambda directory: {"size": (directory / "a.whl").write_bytes(b"a")}
    )
    reference = {"key": key or entry.key, "name": name, "sha256": hashlib.sha256(b"secret").hexdigest()}
    with pytest.raises(ProvisioningError, match=r"not a key of the store|The store has no"):
        store.get_verified_path(reference)
