"""What release 0.1.0 (1ea863e) stored must open unchanged, and keep its keys.

That release's code wrote both data files. Its git tags are pinned to made-up commits, and the apt mirror's name
in its records is replaced. Never regenerate them: a later format gets its own archive.
"""

import json
import tarfile
from pathlib import Path

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.core import paths
from ansible_collections.edgelab.boards.plugins.module_utils.core.records import (
    list_record_names,
    load_record,
    save_record,
)
from ansible_collections.edgelab.boards.plugins.module_utils.resources.catalog import get_resource_class
from ansible_collections.edgelab.boards.plugins.module_utils.system import dpkg
from ansible_collections.edgelab.boards.plugins.plugin_utils.builds.request_factory import (
    create_build_requests,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.python_packages.lock import ensure_lock
from ansible_collections.edgelab.boards.plugins.plugin_utils.reporting.outcome import Outcome
from ansible_collections.edgelab.boards.plugins.plugin_utils.reporting.writer import create_report
from ansible_collections.edgelab.boards.plugins.plugin_utils.settings.settings import Settings
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.catalog import RECIPES
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.selection import VenvBase
from ansible_collections.edgelab.boards.plugins.plugin_utils.state.host import (
    HostRunState,
    Phase,
    PhaseResult,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.store.board_registry import (
    get_board_record_path,
    list_board_records,
    load_board_record,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.store.store import Store
from ansible_collections.edgelab.boards.plugins.plugin_utils.verification.target import Target
from ansible_collections.edgelab.boards.plugins.plugin_utils.workflows.bundles.archive import (
    import_bundle,
    write_bundle,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.workflows.enroll.identity import IdentityHistory

BUILD_KEYS = json.loads(Path(__file__).with_name("build_keys.json").read_text())
LOCK_KEY = "0a0e40790f7adcb0a0d99a52e06db269e40c916c5bc3dd4c528697fe35db427b"
WHEEL_KEYS = [
    "4287c61e5885ea8f2314ab31ab7aa08b8f9014ccb7e07f2d204942b51c3977e8",
    "c9645ccc065001a56c66e190fbe0969087b863b9202eff3d0e9088a1ccfd0ad2",
]


@pytest.fixture
def release(tmp_path):
    with tarfile.open(Path(__file__).with_name("release-0.1.0.tar.xz")) as archive:
        archive.extractall(tmp_path)
    return tmp_path


def create_offline_settings(store_directory, **variables):
    return Settings({"boards_store": str(store_directory), "boards_offline": True, **variables})


def load_lock(store_directory):
    target = Target.from_facts(BUILD_KEYS["boards"]["jetpack-4.6.1"])
    return ensure_lock(["lesson"], ["helper<2"], ["numpy"], target, create_offline_settings(store_directory))


@pytest.mark.parametrize("case", BUILD_KEYS["cases"], ids=lambda case: f"{case['stack']}-{case['board']}")
def test_build_keys_are_unchanged(release, monkeypatch, case):
    monkeypatch.chdir(release / "inputs")
    facts, settings = (
        BUILD_KEYS["boards"][case["board"]],
        create_offline_settings(release / "store", **case["variables"]),
    )
    plan = RECIPES[case["stack"]].create_plan(facts, settings)
    base = VenvBase("/usr/bin/python3", facts, Target.from_facts(facts), None, [])
    assert [
        request.key for request in create_build_requests(case["stack"], plan, [], base, settings)
    ] == case["keys"]


def test_lock_keys_are_unchanged(release):
    lock = load_lock(release / "store")
    assert (lock["key"], [wheel["key"] for wheel in lock["wheels"]]) == (LOCK_KEY, WHEEL_KEYS)


def test_every_store_entry_opens(release):
    store, entry_count = Store(release / "store"), len(list(release.glob("store/entries/*")))
    entries = store.list_entries()
    assert len(entries) == entry_count and {entry.kind for entry in entries} == {"lock", "pin", "wheel"}
    file_paths = [
        store.get_verified_path(entry.get_reference(name)) for entry in entries for name in entry.files
    ]
    assert sorted(path.name for path in file_paths) == [
        "helper-1.0-py3-none-any.whl",
        "lesson-1.0-py3-none-any.whl",
    ]


def test_the_board_registry_and_enrollment_history_open(release):
    (board,) = list_board_records(Store(release / "store"))
    assert board["current"] == {"python_env": [LOCK_KEY, *WHEEL_KEYS]} and board["wanted"] == {
        "nccl": ["0" * 64]
    }
    (identity,) = IdentityHistory(release / "store/enrolled").list_identities("nano")
    IdentityHistory(release / "copy").add_identity(identity)
    (original,), (copy,) = release.glob("store/enrolled/*.json"), release.glob("copy/*.json")
    assert (copy.name, json.loads(copy.read_text())) == (original.name, json.loads(original.read_text()))


def test_a_bundle_imports_and_is_written_in_the_same_format(release):
    store = Store(release / "empty")
    assert sorted(import_bundle(store, release / "bundle.tar", False)) == [LOCK_KEY, *WHEEL_KEYS]
    assert load_lock(store.root)["key"] == LOCK_KEY
    assert load_board_record(store, "nano")["facts"]["jetpack"] == "4.6.1"
    write_bundle(store, {LOCK_KEY, *WHEEL_KEYS}, [get_board_record_path(store, "nano")], release / "new.tar")
    with tarfile.open(release / "bundle.tar") as old, tarfile.open(release / "new.tar") as new:
        assert old.getnames() == new.getnames()
        assert (
            json.load(old.extractfile("bundle.json")).keys()
            == json.load(new.extractfile("bundle.json")).keys()
        )


@pytest.mark.parametrize("board", ["nano", "firefly"])
def test_records_load_and_save_byte_for_byte(release, monkeypatch, board):
    monkeypatch.setattr(paths, "RECORDS", str(release / "records" / board))
    assert len(list_record_names()) >= 5
    for name in list_record_names():
        path = Path(paths.RECORDS, f"{name}.json")
        original, record = path.read_bytes(), load_record(name)
        kind = get_resource_class(name.partition(".")[0])
        assert kind.get_record_name(record.desired_state) == name
        assert not kind(record.desired_state, record).is_record_stale()
        save_record(name, record)
        assert path.read_bytes() == original


def test_an_interrupted_dpkg_change_opens(release, monkeypatch):
    monkeypatch.setattr(dpkg, "CHANGE_FILE", str(release / "dpkg-change.json"))
    assert tuple(dpkg.load_change()) == (["tree"], {"bash": "5.1"})


def test_report_json_keeps_its_keys(release):
    old = json.loads((release / "report.json").read_text())
    assert list(old) == ["format", "playbook", "created", "check_mode", "boards"]
    nano = old["boards"][0]
    assert list(nano) == [
        "host",
        "facts",
        "stacks",
        "problems",
        "notes",
        "changed",
        "drift",
        "health",
        "state",
    ]
    state = HostRunState(
        "nano",
        (Phase.STACKS,),
        {Phase.STACKS: PhaseResult.PASSED},
        facts=nano["facts"],
        stacks=nano["stacks"],
        changes=["a step"],
    )
    new = create_report("site", [Outcome.from_state(state)], check_mode=False)
    assert {**new, "created": old["created"], "boards": None} == {**old, "boards": None}
    assert new["boards"] == [{**nano, "skipped": [], "packages": {}, "package_changes": []}]
