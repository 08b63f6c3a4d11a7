import os
import random
from pathlib import Path

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.core.files import get_temporary_path
from ansible_collections.edgelab.boards.plugins.module_utils.resources.venv.changes import describe_damage
from ansible_collections.edgelab.boards.plugins.module_utils.resources.venv.generation import create_manifest
from ansible_collections.edgelab.boards.plugins.module_utils.resources.venv.manifest import (
    MANIFEST_NAME,
    inspect_generation,
    refresh_manifest,
    save_manifest,
)

NAME_CHARACTERS = "ab 板'\"\n\\*-" + os.fsdecode(b"\xff")


def overwrite_keeping_mtime(path):
    status = path.stat()
    path.write_bytes(bytes(status.st_size))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


MUTATIONS = [
    (lambda path: path.unlink(), "deleted"),
    (lambda path: path.chmod(0o600), "changed"),
    (lambda path: os.truncate(path, 1), "changed"),
    (lambda path: (path.unlink(), path.symlink_to("elsewhere")), "changed"),
    (overwrite_keeping_mtime, "changed"),
]


@pytest.mark.parametrize("seed", range(20))
def test_inspection_names_exactly_the_damaged_file(tmp_path, seed):
    rng = random.Random(seed)
    names = ["".join(rng.choices(NAME_CHARACTERS, k=4)) + str(index) for index in range(12)]
    relative_paths = [f"{rng.choice(names[:3])}/{name}" for name in names[3:]]
    for path in relative_paths:
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text("content")
        (tmp_path / path).chmod(0o644)
    save_manifest(str(tmp_path), create_manifest(str(tmp_path), {"python": "", "python_version": ""}, {}, {}))
    assert inspect_generation(str(tmp_path), by_content=True).damage == {}
    path, (mutate, kind) = rng.choice(relative_paths), MUTATIONS[seed % len(MUTATIONS)]
    mutate(tmp_path / path)
    # A ctime has the resolution of a timer tick, so a change within the same tick needs hashing.
    damage = inspect_generation(str(tmp_path), by_content=mutate is overwrite_keeping_mtime).damage
    assert damage == {path: kind} and describe_damage(damage) == f"{path} {kind}"


@pytest.mark.parametrize("text", ["", "{", "[]", "null", '{"format": 2}'])
def test_unreadable_manifest_is_damage(tmp_path, text):
    (tmp_path / MANIFEST_NAME).write_text(text)
    assert list(inspect_generation(str(tmp_path), by_content=False).damage) == [MANIFEST_NAME]


def test_interrupted_refresh_is_repeated(tmp_path):
    root = str(tmp_path)
    save_manifest(root, create_manifest(root, {"python": "", "python_version": ""}, {}, {}))
    Path(get_temporary_path(f"{root}/{MANIFEST_NAME}")).touch()
    inspection = inspect_generation(root, by_content=False)
    assert inspection.is_stale and not inspection.damage
    refresh_manifest(inspection)
    assert os.listdir(root) == [MANIFEST_NAME]
    assert not inspect_generation(root, by_content=False).is_stale
