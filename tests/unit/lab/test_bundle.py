import io
import json
import random
import tarfile

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.core.errors import ProvisioningError
from ansible_collections.edgelab.boards.plugins.module_utils.core.records import compute_digest
from ansible_collections.edgelab.boards.plugins.plugin_utils.store.board_registry import (
    get_board_record_path,
    update_board_record,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.store.store import Store
from ansible_collections.edgelab.boards.plugins.plugin_utils.workflows.bundles.archive import (
    import_bundle,
    write_bundle,
)


def read_files(store):
    paths = [*store.root.glob("entries/*/*"), *store.root.glob("boards/*")]
    return {path.relative_to(store.root): path.read_bytes() for path in paths}


@pytest.fixture
def source(tmp_path):
    store = Store(tmp_path / "first")
    for number in range(3):
        content = random.Random(number).randbytes(3000)
        store.ensure_entry(
            "wheel",
            number,
            lambda directory, content=content: {"size": (directory / "轮 子.whl").write_bytes(content)},
        )
    update_board_record(store, "nano", {"arch": "aarch64"})
    return store


@pytest.fixture
def bundle(source, tmp_path):
    path = tmp_path / "bundle.tar"
    write_bundle(
        source, {entry.key for entry in source.list_entries()}, [get_board_record_path(source, "nano")], path
    )
    return path


def test_import_reproduces_the_store_and_is_idempotent(source, bundle, tmp_path):
    store = Store(tmp_path / "second")
    assert len(import_bundle(store, bundle, check_mode=True)) == 3
    assert read_files(store) == {}
    assert len(import_bundle(store, bundle, check_mode=False)) == 3
    assert read_files(store) == read_files(source)
    assert import_bundle(store, bundle, check_mode=False) == []


@pytest.mark.parametrize("seed", range(4))
def test_import_of_truncated_or_corrupt_bundle_is_atomic(source, bundle, tmp_path, seed):
    rng, original, rejection_count = random.Random(seed), bundle.read_bytes(), 0
    for iteration in range(50):
        corrupt, offset = bytearray(original), rng.randrange(len(original))
        if iteration % 2:
            del corrupt[offset:]
        else:
            corrupt[offset] ^= 1 << rng.randrange(8)
        bundle.write_bytes(corrupt)
        store = Store(tmp_path / f"store{iteration}")
        try:
            import_bundle(store, bundle, check_mode=False)
        except ProvisioningError:
            rejection_count += 1
            assert read_files(store) == {}
        else:
            # Only tar's padding was modified.
            assert read_files(store) == read_files(source)
    assert rejection_count > 20


@pytest.mark.parametrize(
    "name", ["../escape", "{tmp_path}/escape", f"entries/{'0' * 64}/../../../escape", "passed/x"]
)
def test_import_rejects_a_member_outside_the_store(tmp_path, name):
    name = name.format(tmp_path=tmp_path)
    members = {name: {"sha256": "", "size": 0}}
    index = json.dumps({"format": 1, "members": members, "sha256": compute_digest(members)}).encode()
    with tarfile.open(tmp_path / "bundle.tar", "w") as tar:
        member = tarfile.TarInfo("bundle.json")
        member.size = len(index)
        tar.addfile(member, io.BytesIO(index))
        tar.addfile(tarfile.TarInfo(name))
    with pytest.raises(ProvisioningError, match="outside the store"):
        import_bundle(Store(tmp_path / "store"), tmp_path / "bundle.tar", check_mode=False)
