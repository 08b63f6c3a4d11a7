"""The released code provisions the boards, then the current code manages them offline."""

import subprocess

import pytest

from tools.cache import CHECKOUT

RELEASE_COMMIT = "1ea863e"
BOARDS = "rk1 nano"
OFFLINE = {"boards_offline": True}
PRINT_GENERATION = "readlink /opt/edgelab/venv"


def list_entries(store):
    return sorted(path.name for path in store.glob("entries/*"))


@pytest.fixture(scope="module")
def bundle(harness, tmp_path_factory):
    """rk1 gets a source build, and nano a prebuilt wheel and the TensorRT tree."""
    collections = tmp_path_factory.mktemp("release")
    source = collections / "ansible_collections/edgelab/boards"
    source.mkdir(parents=True)
    archive = subprocess.check_output(["git", "-C", CHECKOUT, "archive", RELEASE_COMMIT])
    subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
    harness.group_variables.update(boards_performance="max", boards_students=["student"], swap_size="16M")
    harness.request_flavour("rk1", 1)
    harness.set_host_variables(
        "nano", boards_stacks=["onnxruntime", "tensorrt"], ort_build_source="", ort_build_source_sha256=""
    )
    harness.reset_compile_controls("rk1")
    path = collections / "bundle.tar"
    options = {"env": {"ANSIBLE_COLLECTIONS_PATH": str(collections)}, "extra_vars": {"bundle_file": path}}
    site_run = harness.run_playbook(BOARDS, **options)
    assert (
        site_run.rc == 0
        and "Install and prove the stacks" in site_run.output
        and harness.count_compiles("rk1")
    )
    assert harness.run_playbook(BOARDS, playbook="edgelab.boards.bundle", **options).rc == 0
    return path


def test_released_boards_and_store_converge_offline(harness, bundle):
    entries, generations = (
        list_entries(harness.store),
        [harness.read_stdout(board, PRINT_GENERATION) for board in BOARDS.split()],
    )
    harness.reset_compile_controls("rk1")
    assert harness.run_playbook(BOARDS, extra_vars=OFFLINE).rc == 0
    assert list_entries(harness.store) == entries and not harness.count_compiles("rk1")
    assert [harness.read_stdout(board, PRINT_GENERATION) for board in BOARDS.split()] == generations
    audit_run = harness.run_playbook(BOARDS, playbook="edgelab.boards.audit", extra_vars=OFFLINE)
    assert audit_run.rc == 0 and "2 of 2 fine" in audit_run.output


def test_records_of_release_are_removable(harness, bundle):
    assert (
        harness.run_playbook("nano", playbook="edgelab.boards.remove", extra_vars={"remove_stacks": "all"}).rc
        == 0
    )
    assert harness.read_stdout("nano", "ls -d /opt/edgelab /var/lib/edgelab; tail -n +2 /proc/swaps") == ""


def test_released_bundle_provisions_fresh_boards_offline(harness, bundle, tmp_path):
    store = tmp_path / "store"
    assert (
        harness.run_playbook(
            BOARDS, playbook="edgelab.boards.store", store=store, extra_vars={"bundle_import": bundle}
        ).rc
        == 0
    )
    entries = list_entries(store)
    for board in BOARDS.split():
        harness.lab.recreate(board)
    harness.reset_compile_controls("rk1")
    assert harness.run_playbook(BOARDS, store=store, extra_vars=OFFLINE).rc == 0
    assert (
        harness.get_installed_flavour("rk1") == 1
        and not harness.count_compiles("rk1")
        and list_entries(store) == entries
    )
    assert (
        harness.run_playbook(BOARDS, playbook="edgelab.boards.audit", store=store, extra_vars=OFFLINE).rc == 0
    )
