"""A package keeps its index of origin, and no credential of an index is stored."""

import base64
import json

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.core.errors import ProvisioningError
from ansible_collections.edgelab.boards.plugins.plugin_utils.python_packages import indexes

UNSET = {"boards_pypi_index": None}


@pytest.fixture(autouse=True)
def publish_wheels(index, other_index, monkeypatch):
    """`other_index` stands for PyPI, where someone else has registered the lab's package."""
    monkeypatch.setattr(indexes, "PYPI", other_index.url)
    index.add_wheel("lesson", "1.0")
    other_index.add_wheel("lesson", "1.0", files={"lesson.py": b"other"})
    other_index.add_wheel("lesson", "9.0")
    other_index.add_wheel("six", "1.0")


def test_private_package_is_not_looked_up_on_the_public_index(board, other_index):
    board.install("lesson")
    assert board.install("lesson six", **UNSET) == "lesson-1.0 six-1.0"
    assert not any("lesson" in path for path in other_index.requests)


@pytest.mark.parametrize("case", ["upgrade", "empty store", "record of release 0.1.0"])
def test_other_project_of_the_same_name_is_refused(board, other_index, tmp_path, case):
    board.install("lesson")
    if case != "upgrade":
        board.variables["boards_store"] = str(tmp_path / "empty")
    if case == "record of release 0.1.0":
        del board.installed["origins"]
    with pytest.raises(ProvisioningError, match=r"lesson came from .* Set boards_pypi_index"):
        board.install(python_env_upgrade="lesson" if case == "upgrade" else None, **UNSET)
    assert not any("lesson" in name for name in other_index.list_downloads())


def test_mirror_with_the_identical_file_may_replace_the_origin(board, index, other_index):
    index.add_wheel("six", "1.0")
    board.install("six")
    other_index.add_wheel("six", "2.0")
    assert board.install(python_env_upgrade="six", **UNSET) == "six-2.0"


def test_extra_index_comes_first_and_its_password_is_not_stored(board, index, tmp_path):
    index.authorization = "Basic " + base64.b64encode(b"me:s3cret").decode()
    url = index.url.replace("//", "//me:s3cret@")
    (tmp_path / "course.txt").write_text(f"--extra-index-url {url}\nlesson\nsix\n")
    assert board.install("course.txt", python_env_locks="locks", **UNSET) == "lesson-1.0 six-1.0"
    assert index.list_downloads() == ["lesson-1.0-py3-none-any.whl", "pip-21.3-py3-none-any.whl"]
    files = [*board.store.rglob("*.json"), *tmp_path.glob("locks/*")]
    assert "s3cret" not in json.dumps([board.installed, *(path.read_text() for path in files)])


@pytest.mark.parametrize("token", ["Zx81kQp0LmN4vB7tR2", "opensesame", "eyJh.bGci~Oi=="])
def test_token_in_a_path_is_not_stored(board, index, tmp_path, token):
    (index.root / token).symlink_to("simple")
    url = index.url.replace("simple", token)
    wheel = index.add_wheel("direct", "1.0")
    packages = [f"--extra-index-url {url}", "lesson", f"{url}/direct/{wheel.name}"]
    assert board.install(packages, python_env_locks="locks", **UNSET) == "direct-1.0 lesson-1.0"
    files = [*board.store.rglob("*.json"), *tmp_path.glob("locks/*")]
    assert token not in json.dumps([board.installed, *(path.read_text() for path in files)])
    board.variables["boards_store"], board.installed = str(tmp_path / "empty"), None
    assert board.install(packages, python_env_locks="locks", **UNSET) == "direct-1.0 lesson-1.0"
