import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.core.errors import ProvisioningError
from ansible_collections.edgelab.boards.plugins.module_utils.resources.tensorrt.hand_edits import (
    reject_manual_edits,
)
from ansible_collections.edgelab.boards.plugins.module_utils.resources.tensorrt.headers import read_headers
from rig.fakes import tensorrt as fake_tensorrt

from tests.unit.tensorrt.shapes import patch_copy

FACTORY = "size_t length) = 0;\n"
DIMENSION = "getConstantValue() const = 0;\n"
ALLOCATOR = "notifyShape(char const* tensorName) noexcept = 0;\n"
LOGGER = "    virtual ~ILogger() {}\n"
REINSTALL_PATTERN = r"`sudo apt-get install --reinstall libnvinfer-dev=6\.0\.1-1\+cuda10\.0`"


@pytest.fixture
def create_headers(tmp_path):
    def create_version(*version):
        fake_tensorrt.write_files(tmp_path / "include", fake_tensorrt.render_headers((*version, 0, 0, 0)[:4]))
        return tmp_path / "include"

    return create_version


def edit_header(directory, old, new):
    (path,) = [path for path in directory.glob("*.h") if old in path.read_text()]
    path.write_text(path.read_text().replace(old, new))


def check_headers(directory):
    reject_manual_edits(directory, read_headers(directory))


@pytest.mark.parametrize(
    ("version", "old", "new", "name"),
    [
        ((5, 1), FACTORY, FACTORY + "virtual ~IPluginFactory() {};\n", "IPluginFactory"),
        ((6,), FACTORY, FACTORY + "protected:\nvirtual\n~IPluginFactory() {}\n", "IPluginFactory"),
        ((6,), DIMENSION, DIMENSION + "virtual ~IDimensionExpr() = default;\n", "IDimensionExpr"),
        ((7, 1), "~IOptimizationProfile", "virtual ~IOptimizationProfile", "IOptimizationProfile"),
        ((8, 5), ALLOCATOR, ALLOCATOR + "virtual ~IOutputAllocator() {}\n", "IOutputAllocator"),
    ],
)
def test_published_edits_are_detected_without_a_package(create_headers, version, old, new, name):
    directory = create_headers(*version)
    edit_header(directory, old, new)
    with pytest.raises(
        ProvisioningError, match=f"destructor of {name} shifts the vtable.* unpack the headers again"
    ):
        check_headers(directory)


@pytest.mark.parametrize(
    ("version", "patched"),
    [
        ((5, 1), ["IPluginFactory"]),
        ((6,), ["IDimensionExpr", "IPluginFactory"]),
        ((7, 1), []),
        ((8, 5), ["IOutputAllocator"]),
        ((8, 6), []),
        ((10, 13), []),
    ],
)
def test_unedited_and_patched_headers_are_accepted(tmp_path, create_headers, version, patched):
    assert patch_copy(create_headers(*version), tmp_path / "copy")["patched"] == patched
    assert patch_copy(tmp_path / "copy", tmp_path / "second")["patched"] == []


def test_package_checksum_overrides_the_edit_pattern(create_headers, register_package):
    directory = create_headers(6)
    edit_header(directory, FACTORY, FACTORY + "virtual ~IPluginFactory() {};\n")
    with pytest.raises(ProvisioningError):
        check_headers(directory)
    register_package(directory)
    check_headers(directory)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (FACTORY, FACTORY + "virtual ~IPluginFactory() {};\n"),
        (DIMENSION, DIMENSION + "virtual void added() {}\n"),
        (LOGGER, ""),
        (LOGGER, "//" + LOGGER),
        (LOGGER, "// hidden \\\n" + LOGGER),
        (LOGGER, f"/*\n{LOGGER}*/\n"),
        (LOGGER, f"#if 0\n{LOGGER}#endif\n"),
        (LOGGER, "#define virtual\n" + LOGGER),
    ],
)
def test_vtable_edit_of_a_packaged_header_reports_a_pinned_reinstall(
    create_headers, register_package, old, new
):
    directory = create_headers(6)
    register_package(directory)
    edit_header(directory, old, new)
    with pytest.raises(ProvisioningError, match=f"was edited by hand.*{REINSTALL_PATTERN}"):
        check_headers(directory)


@pytest.mark.parametrize(
    "edits",
    [
        {FACTORY: "// comment\n"},
        {"#endif // NVINFERRUNTIME_H\n": "\n// comment\n// too\n"},
        {"#define NVINFERRUNTIME_H\n": '#pragma GCC diagnostic ignored "-Wnon-virtual-dtor"\n'},
        {
            FACTORY: "protected:\n  ~IPluginFactory() {}\n",
            DIMENSION: "protected: ~IDimensionExpr() = default;\n",
        },
    ],
)
def test_safe_insertions_in_a_packaged_header_are_accepted(tmp_path, create_headers, register_package, edits):
    directory = create_headers(6)
    register_package(directory)
    for anchor, insertion in edits.items():
        edit_header(directory, anchor, anchor + insertion)
    assert patch_copy(directory, tmp_path / "copy")["changed"]


def test_duplicate_destructor_reports_the_restore_remedy(tmp_path, create_headers):
    directory = create_headers(6)
    edit_header(directory, LOGGER, LOGGER * 2)
    with pytest.raises(
        ProvisioningError, match=r"cannot be overloaded.*If they were edited.*unpack the headers again"
    ):
        patch_copy(directory, tmp_path / "copy")
