from ansible_collections.edgelab.boards.plugins.plugin_utils.store.board_registry import (
    update_board_packages,
    update_board_record,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.store.store import Store
from ansible_collections.edgelab.boards.plugins.plugin_utils.workflows.store_listing import list_store


def test_prune_keeps_current_previous_and_requested_builds_and_their_dependencies(tmp_path):
    store = Store(tmp_path / "store")

    def add_build(version, *dependencies):
        details = {"stack": "s", "version": version, "part": "", "class": {}, "needs": list(dependencies)}
        return store.ensure_entry("build", version, lambda _: details).key

    tool = add_build("tool", add_build("tool's tool"))
    for key in (add_build("oldest"), add_build("previous"), add_build("current", tool)):
        update_board_record(store, "nano", {}, installed={"s": [key]})
    update_board_record(store, "nano", {}, requested={"s": [add_build("requested")]})
    pin = store.ensure_entry("pin", "v1", lambda _: {"origin": "project", "ref": "v1"})
    update_board_packages(store, "nano", "base", ["git"], {"git": {"sha256": "0" * 64}})
    store.ensure_entry("deb", "0" * 64, lambda _: {})

    listing, unused = list_store(store, prune=False)
    assert [entry.details["version"] for entry in unused] == ["oldest"]
    assert "boards_store_prune=true" in listing
    assert len(store.list_entries()) == 8
    list_store(store, prune=True)
    assert len(store.list_entries()) == 7 and not store.get(unused[0].key) and store.get(pin.key)


def test_prune_deletes_bytecode_with_its_wheel(tmp_path):
    store = Store(tmp_path / "store")
    wheels = {name: store.ensure_entry("wheel", name, lambda _: {}).key for name in ("used", "removed")}
    for name, key in wheels.items():
        store.ensure_entry(
            "bytecode", name, lambda _, name=name, key=key: {"wheel": key, "name": name, "python": "3.9"}
        )
    update_board_record(store, "nano", {}, installed={"python_env": [wheels["used"]]})
    listing, _ = list_store(store, prune=True)
    assert "removed for Python 3.9" in listing
    assert sorted(entry.details.get("name", "") for entry in store.list_entries()) == ["", "used"]
