"""Which versions are selected, and what is downloaded to select them."""

import random

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.core.errors import ProvisioningError

from tests.unit.packages.index import compute_sha256, render_setup

WHEELS = [
    ("app", "2.0", {"requires": ["lib>=3"]}),
    (
        "app",
        "1.0",
        {"requires": ["lib>=1.0.*", "old; python_version<'3.7'", "pc; platform_machine=='x86_64'"]},
    ),
    ("lib", "1.0", {"requires": ["old; extra=='more'"]}),
    ("lib", "2.0", {"requires": ["old; extra=='more'"]}),
    ("lib", "2.1", {"attribute": 'data-yanked=""'}),
    ("lib", "2.2rc1", {}),
    ("lib", "3.0", {"attribute": 'data-requires-python="&gt;=3.8"'}),
    ("lib", "4.0", {"tag": "cp36-cp36m-manylinux2014_x86_64"}),
    ("old", "1.0", {}),
    ("numpy", "1.19.4", {}),
    ("numpy", "1.19.5", {}),
    ("one", "1.0", {"requires": ["lib==1.0"]}),
    ("two", "1.0", {"requires": ["lib==2.0"]}),
    ("beta", "1.0b1", {}),
    ("undeclared", "1.0", {}),
    ("undeclared", "2.0", {"python": ">=3.6.10"}),
    ("patch", "1.0", {"requires": ["old; python_full_version<'3.6.10'"]}),
    ("patch", "2.0", {"attribute": 'data-requires-python="&gt;=3.6.10"'}),
]


@pytest.fixture(autouse=True)
def publish_wheels(index):
    for name, version, options in WHEELS:
        index.add_wheel(name, version, **options)


@pytest.mark.parametrize(
    ("packages", "expected"),
    [
        ("App", "app-1.0 lib-2.0 old-1.0"),
        ("lib[more]", "lib-2.0 old-1.0"),
        ("lib==2.1", "lib-2.1"),
        ("lib>=2.2rc1", "lib-2.2rc1"),
        ("--pre, lib", "lib-2.2rc1"),
        ("numpy", "numpy-1.19.4"),
        ("numpy>=1.19.5", "numpy-1.19.5"),
        ("beta", "beta-1.0b1"),
        ("undeclared", "undeclared-1.0"),
        ("patch", "old-1.0 patch-1.0"),
    ],
)
def test_versions_are_selected_for_the_exact_python(board, packages, expected):
    assert board.install(packages) == expected


@pytest.mark.parametrize(
    ("packages", "expected"),
    [
        ("app==2.0", r"lib>=3 \(for app\)"),
        ("absent", "absent"),
        ("one two", r"lib==1.0 \(for one\) and lib==2.0 \(for two\)"),
    ],
)
def test_error_names_the_unsatisfiable_requirement(board, index, packages, expected):
    with pytest.raises(ProvisioningError, match=f"for aarch64 and Python 3.6.9 satisfies {expected}"):
        board.install(packages)
    assert index.list_downloads() == []


def test_dead_end_below_many_releases_is_named(board, index):
    for version in range(15):
        for name, dependency in [("lab", "server"), ("server", "hasher"), ("hasher", "bindings")]:
            index.add_wheel(name, f"{version}.0", [dependency, "old"])
    with pytest.raises(ProvisioningError, match=r"satisfies bindings \(for hasher, for server, for lab\)"):
        board.install("lab")


def test_http_error_is_not_treated_as_an_empty_index(board, index):
    with pytest.raises(ProvisioningError, match="returned HTTP 403"):
        board.install("lib", boards_pypi_index=index.url.replace("simple", "forbidden"))


def test_installed_versions_stay_until_an_upgrade_names_them(board, create_board, index):
    assert board.install("lib old") == "lib-2.0 old-1.0"
    index.add_wheel("lib", "2.5")
    index.add_wheel("old", "1.5")
    assert board.install("lib old beta") == "beta-1.0b1 lib-2.0 old-1.0"
    second_controller = create_board(store="second")
    second_controller.installed = board.installed
    assert second_controller.install() == "beta-1.0b1 lib-2.0 old-1.0"
    assert board.install(python_env_upgrade="LIB, typo") == "beta-1.0b1 lib-2.5 old-1.0"
    assert "typo" in board.state.notes[0]
    assert board.install() == "beta-1.0b1 lib-2.5 old-1.0"
    assert board.install(python_env_upgrade="all") == "beta-1.0b1 lib-2.5 old-1.5"


def test_extra_packages_override_by_name_and_stay_while_unset(board):
    assert (
        board.install("lib==1.0 old", python_env_extra_packages="Lib==2.0, beta")
        == "beta-1.0b1 lib-2.0 old-1.0"
    )
    assert board.installed["requested"] == ["beta", "lib", "old"]
    assert board.install("lib==1.0") == "beta-1.0b1 lib-2.0"
    assert board.install(python_env_extra_packages=[]) == "lib-1.0"


@pytest.mark.parametrize("method", ["ranges", "metadata file"])
def test_check_mode_downloads_no_wheel(board, index, method):
    files = {"big/data": random.Random(1).randbytes(3 << 20)}
    wheel = index.add_wheel(
        "big", "1.0", ["old"], 'data-core-metadata="true"' * (method != "ranges"), files=files
    )
    wheel.with_name(wheel.name + ".metadata").write_text("Name: big\nVersion: 1.0\nRequires-Dist: old\n")
    assert board.install("big", check_mode=True) == "big-1.0 old-1.0"
    assert index.list_downloads() == ([] if method == "ranges" else [wheel.name + ".metadata"])
    assert index.range_bytes < 200_000 and not list(board.store.rglob("*.whl"))


def test_wheel_is_downloaded_once_from_a_server_without_ranges(board, index):
    index.supports_ranges = False
    assert board.install("old") == "old-1.0"
    assert len(list(board.store.rglob("old-*.whl"))) == 1
    index.requests.clear()
    assert board.install("old") == "old-1.0" and index.requests == []


def test_hashes_select_the_file(board, index, tmp_path):
    checksum = compute_sha256(index.root / "simple/lib/lib-1.0-py3-none-any.whl")
    (tmp_path / "good.txt").write_text(f"lib \\\n  --hash=sha256:{checksum}\n")
    (tmp_path / "bad.txt").write_text(f"lib==2.0 --hash=sha256:{checksum}\n")
    assert board.install("good.txt") == "lib-1.0"
    with pytest.raises(ProvisioningError, match="the --hash options of lib"):
        board.install("bad.txt")


def test_constraints_find_links_and_local_wheels(board, index, other_index, tmp_path):
    local = other_index.add_wheel("local", "0.1", ["lib"])
    (tmp_path / "constraints.txt").write_text("lib<2\nnumpy<1\n")
    assert board.install(["-c constraints.txt", str(local)]) == "lib-1.0 local-0.1"
    assert (
        board.install(["--no-index", f"-f {local.parent}", f"-f {index.root}/simple/lib", "local"])
        == "lib-1.0 local-0.1"
    )
    assert board.install([f"{other_index.url}/local/{local.name}"]) == "lib-1.0 local-0.1"
    assert board.install([str(local)]) == "lib-1.0 local-0.1"
    local.unlink()
    assert board.install() == "lib-1.0 local-0.1"


def test_sdist_is_selected_only_where_no_wheel_serves(board, index):
    index.add_sdist("lib", "2.9", {"setup.py": render_setup("lib", "2.9")})
    index.add_sdist("source", "1.0", {"setup.py": render_setup("source", "1.0", install_requires=["lib"])})
    index.add_wheel("fast", "1.0", tag="cp36-cp36m-manylinux2014_aarch64")
    index.add_sdist("fast", "2.0", {"setup.py": render_setup("fast", "2.0"), "fast.c": ""})
    index.add_wheel("user", "1.0", ["fast"])
    index.add_wheel("user", "2.0", ["fast>=2"])
    pins = board.resolve_pins("source user")
    assert [pin["version"] for pin in pins.values()] == ["1.0", "2.0", "1.0", "1.0"]
    assert pins["source"]["build"]["is_portable"]
    pins = board.resolve_pins("user>=2")
    assert pins["fast"]["name"] == "fast-2.0.tar.gz" and not pins["fast"]["build"]["is_portable"]
    with pytest.raises(ProvisioningError, match="satisfies source"):
        board.resolve_pins(["--only-binary=:all:", "source"])
    assert board.resolve_pins(["--no-binary lib", "lib"])["lib"]["name"] == "lib-2.9.tar.gz"


def test_check_mode_plans_a_build_and_obeys_boards_allow_builds(board, index):
    index.add_sdist("source", "1.0", {"setup.py": render_setup("source", "1.0")})
    assert board.install("source", check_mode=True) == "source-1.0"
    assert board.state.notes == ["source has no wheel for this board, and would be built."]
    with pytest.raises(ProvisioningError, match=r"source 1\.0 would have to be built"):
        board.install("source", check_mode=True, boards_allow_builds=False)
