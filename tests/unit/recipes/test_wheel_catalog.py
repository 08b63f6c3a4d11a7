"""The catalogue of prebuilt wheels, and the order of sources."""

import hashlib
import tomllib
from types import SimpleNamespace

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.core.errors import ProvisioningError
from ansible_collections.edgelab.boards.plugins.plugin_utils.builds.request_factory import (
    create_build_requests,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.deployment import nvidia_libraries
from ansible_collections.edgelab.boards.plugins.plugin_utils.deployment.source_order import select_plan
from ansible_collections.edgelab.boards.plugins.plugin_utils.python_packages.wheels import (
    WheelSource,
    ensure_wheel,
    get_wheel_key,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.settings.settings import Settings
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.onnxruntime.offline_cores import (
    PATCH_STEP,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.prebuilt import get_custom_wheel
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.recipe import InstallPlan
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.selection import (
    VenvBase,
    create_install_plan,
    get_requested_stacks,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.torch.vision import get_vision_version
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.wheel_catalog import (
    CATALOG,
    CATALOG_PATH,
    parse_catalog,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.store.store import Store
from ansible_collections.edgelab.boards.plugins.plugin_utils.verification.target import Target
from build.tests.fake_source import serve_directory

from tests.unit.recipes.boards import create_board_facts
from tests.unit.verify.builders import create_elf, create_fatbin, create_wheel
from tools import wheel_catalog
from tools.wheel_catalog import list_boards

# onnxruntime-gpu, torch, torchvision and paddlepaddle-gpu. A version with * is built.
EXPECTED_SOURCES = {
    "4.3": "1.0.0* 1.4.0 0.5.0* 2.0.1*",
    "4.4, 4.5": "1.6.0 1.10.0 0.11.1* 2.4.1",
    "4.6": "1.11.0 1.10.0 0.11.1* 2.4.1",
    "5.0": "1.12.1 1.13.0 0.14.0* 2.6.1",
    "5.1": "1.16.0 2.1.0 0.16.0* 3.0.0",
    "6.0": "1.17.0 2.3.0 0.18.0 3.0.0*",
    "6.1, 6.2": "1.23.0 2.8.0 0.23.0 3.0.0*",
    "7.0, 7.1": "1.24.0 2.14.1 0.29.1 none",
    "7.2, Thor": "1.24.0 2.16.0 0.29.2 none",
    "7.2, Orin": "1.32.0 2.16.0 0.29.2 none",
}
(ORIN,), XAVIER = list_boards("6.1, 6.2"), list_boards("5.1")[0]
CORES_OFF = {"cores_online": 8, "cores_present": 12, "power_mode": "MODE_30W"}


@pytest.fixture
def select(tmp_path):
    def select_for_board(stack, facts, libraries=None, **variables):
        base = VenvBase(
            "/usr/bin/python3", facts, Target.from_facts({**facts, "libraries": libraries}), None, []
        )
        return select_plan(stack, base, Settings({"boards_store": str(tmp_path), **variables}))

    return select_for_board


@pytest.mark.parametrize("row", wheel_catalog.RELEASES)
def test_source_of_each_package_on_each_jetpack(row):
    for facts in list_boards(row):
        cells = [wheel_catalog.describe_source(project, facts) for project in wheel_catalog.COLUMNS]
        assert (
            " ".join(cell.split(",")[0] + "*" * ("built" in cell) for cell in cells) == EXPECTED_SOURCES[row]
        )


@pytest.mark.parametrize("wheel", CATALOG, ids=lambda wheel: wheel.name)
def test_every_entry_is_for_some_board(wheel):
    assert wheel_catalog.list_boards_for(wheel)


@pytest.mark.parametrize(
    "changes",
    [
        {"publisher": "Jetson AI Lab"},
        {"publisher": "PyTorch"},
        {"urls": ["https://example.org/a.whl", "http://example.org/a.whl"]},
        {"urls": []},
    ],
)
def test_an_entry_without_a_checksum_needs_its_maker_or_nvidia_and_https(changes):
    document = tomllib.loads(CATALOG_PATH.read_text())
    assert "sha256" not in document["wheels"][0] and document["wheels"][0]["name"].startswith("onnxruntime")
    document["wheels"][0].update(changes)
    with pytest.raises(ValueError, match="needs a sha256"):
        parse_catalog(document)


def test_a_first_download_through_a_plain_http_mirror_is_refused(tmp_path):
    store = Store(tmp_path, mirrors={"https://nvidia.box.com": "http://mirror.invalid"})
    with pytest.raises(ProvisioningError, match="is not HTTPS, and no checksum"):
        ensure_wheel(store, CATALOG[0].source, Target.from_facts(XAVIER), "cuda", None)


def test_a_second_address_serves_and_only_a_verified_download_is_pinned(tmp_path, new_run):
    tag = "cp38-cp38-linux_aarch64"
    wheel = create_wheel(tmp_path, {"demo/gpu.so": create_elf(gpu=create_fatbin("sm_72"))}, tag=tag)
    content, store = wheel.read_bytes(), Store(tmp_path / "store")
    with serve_directory(tmp_path, "127.0.0.1") as url:
        source = WheelSource(
            url=f"{url}/dead", alternate_urls=(f"{url}/{wheel.name}",), name=wheel.name, pins_checksum=True
        )
        wheel.write_text("<html>Please log in</html>")
        with pytest.raises(ProvisioningError, match="is rejected"):
            ensure_wheel(store, source, Target.from_facts(XAVIER), "cuda", None)
        wheel.write_bytes(content)
        new_run()
        ensure_wheel(store, source, Target.from_facts(XAVIER), "cuda", None)
    (pin,) = [entry for entry in store.list_entries() if entry.kind == "pin"]
    assert pin.details["sha256"] == hashlib.sha256(content).hexdigest()


def test_the_maintainers_check_reports_each_bad_address(tmp_path):
    (entry,) = [wheel for wheel in CATALOG if wheel.name.startswith("torch-2.1.0")]
    with serve_directory(tmp_path, "127.0.0.1") as url:
        mirrors = {f"https://developer.download.nvidia.{domain}": url for domain in ("com", "cn")}
        failures = wheel_catalog.check_wheel(entry, mirrors)
    assert len(failures) == 2 and all("HTTP 404" in failure for failure in failures)


def test_the_admins_wheel_comes_first(select):
    plan = select("onnxruntime", XAVIER, ort_build_index="https://index.invalid/simple")
    assert plan.wheel.index and not plan.catalog_wheels


def test_a_stored_wheel_comes_before_the_catalogues_first_choice(select, tmp_path):
    (second,) = select("onnxruntime", XAVIER, ort_build_version="1.17").catalog_wheels
    Store(tmp_path).ensure_entry("wheel", [second.name, second.urls[0]], lambda _: {})
    assert Store(tmp_path).get(get_wheel_key(second.source))
    assert select("onnxruntime", XAVIER).version == "1.17.0"


def test_a_stored_build_comes_before_the_catalogue(select, tmp_path):
    settings = Settings({"boards_store": str(tmp_path)})
    base = VenvBase("/usr/bin/python3", XAVIER, Target.from_facts(XAVIER), None, [])
    plan = create_install_plan("onnxruntime", base, settings)
    (source, *_) = plan.build.sources
    Store(tmp_path).ensure_entry("pin", [source.git, source.ref], lambda _: {"commit": "1" * 40})
    assert not select("onnxruntime", XAVIER).build
    (request,) = create_build_requests("onnxruntime", plan, [], base, settings)
    Store(tmp_path).ensure_entry("build", request.identity, lambda _: {})
    assert select("onnxruntime", XAVIER).build.steps == plan.build.steps


@pytest.mark.parametrize(
    "variables",
    [{"ort_build_from_source": True}, {"ort_build_version": "1.15.1"}, {"ort_build_debug_nodes": True}],
)
def test_what_no_wheel_offers_is_built(select, variables):
    assert select("onnxruntime", XAVIER, **variables).build


def test_an_explicit_tensorrt_is_never_served_by_a_cuda_wheel(select):
    (orin,) = list_boards("7.2, Orin")
    assert select("onnxruntime", orin).device == "cuda"
    plan = select("onnxruntime", orin, ort_build_device="tensorrt")
    assert plan.build and plan.device == "tensorrt"


def test_a_wheel_that_needs_cudss_is_used_only_where_the_board_has_it(select):
    with pytest.raises(ProvisioningError, match=r"It needs libcudss\.so\.0"):
        select("torch", ORIN, [], torch_build_version="2.9.1")
    assert select("torch", ORIN, ["libcudss.so.0"], torch_build_version="2.9.1").wheel.name.startswith(
        "torch-2.9.1"
    )


@pytest.mark.parametrize(
    ("lacks_dla_compiler", "libraries", "expected"),
    [
        (True, [], ["cuda-cupti-12-6", "nvidia-l4t-dla-compiler"]),
        (False, ["libcupti.so.12"], []),
    ],
)
def test_missing_nvidia_libraries_are_installed(select, monkeypatch, lacks_dla_compiler, libraries, expected):
    monkeypatch.setattr(nvidia_libraries, "install_packages", lambda board, purpose, packages: packages[0])
    board = SimpleNamespace(
        snapshot={"facts": {"lacks_dla_compiler": lacks_dla_compiler}, "libraries": libraries}
    )
    plan = InstallPlan("tensorrt", catalog_wheels=select("torch", ORIN).catalog_wheels)
    assert nvidia_libraries.install_nvidia_libraries(board, plan) == expected


def test_torch2trt_brings_torch_and_shares_its_wheel(select, tmp_path):
    assert get_requested_stacks(Settings({"boards_stacks": ["torch2trt"]})) == [
        "tensorrt",
        "torch",
        "torch2trt",
    ]
    facts = {**list_boards("6.0")[0], "tensorrt_lib": "/usr/lib", "tensorrt_include": "/usr/include"}
    assert select("torch2trt", facts).bundled_wheels[0][0] == select("torch", facts).wheel
    # Only the second torch is stored, so both stacks take that one.
    (stored,) = [wheel for wheel in CATALOG if wheel.name.startswith("torch-2.4.0")]
    Store(tmp_path).ensure_entry("wheel", [stored.name, stored.urls[0]], lambda _: {})
    assert select("torch2trt", facts).bundled_wheels[0][0] == select("torch", facts).wheel == stored.source


def test_torch2trts_own_wheel_brings_no_torchvision():
    settings = Settings({"boards_stacks": ["torch2trt"], "torch2trt_torch_wheel": "torch.whl"})
    assert get_requested_stacks(settings) == ["tensorrt", "torch2trt"]


@pytest.mark.parametrize(
    ("torch", "vision"),
    [
        ("1.4.0", "0.5.0"),
        ("1.10.2", "0.11.3"),
        ("1.13.1", "0.14.1"),
        ("2.0.1", "0.15.2"),
        ("2.10.0", "0.25.0"),
        ("2.16.0", "0.29.1"),
    ],
)
def test_torchvision_matches_torch(torch, vision):
    assert get_vision_version(torch) == vision


def test_only_boards_device_cpu_gives_a_jetson_the_cpu_torch(select):
    assert select("torch", ORIN).device == "cuda"
    plan = select("torch", ORIN, boards_device="cpu")
    assert (plan.wheel.requirement, plan.bundled_wheels[0][0].requirement) == (
        "torch==2.10.0",
        "torchvision==0.25.0",
    )
    with pytest.raises(ProvisioningError, match=r"no CUDA build of PyTorch 2\.2\.0 for JetPack 6\.2"):
        select("torch", ORIN, torch_build_version="2.2.0")


def test_a_plus_in_a_urls_name_is_kept():
    name = "torch-2.0.0+nv23.05-cp38-cp38-linux_aarch64.whl"
    for written in (name, name.replace("+", "%2B")):
        settings = Settings(
            {"torch_build_wheel": f"https://example.org/a.whl#name={written}&sha256={'0' * 64}"}
        )
        assert get_custom_wheel(settings, "torch_build", "torch", None).name == name


@pytest.mark.parametrize("variables", [{}, {"ort_build_version": "1.24.0"}])
def test_onnxruntime_that_aborts_with_cores_off_is_refused_naming_the_mode(select, variables):
    with pytest.raises(ProvisioningError, match="power mode MODE_30W has only 8 of 12 online"):
        select("onnxruntime", {**ORIN, **CORES_OFF}, **variables)


def test_cores_off_select_a_version_that_works(select):
    for facts in (ORIN, {**ORIN, **CORES_OFF}):
        assert select("onnxruntime", facts, ort_build_from_source=True).build.steps[0] == PATCH_STEP
    assert select("onnxruntime", {**list_boards("7.0, 7.1")[0], **CORES_OFF}).version == "1.32.0"
    rk3399 = create_board_facts("20.04")
    assert (
        select("onnxruntime", rk3399).version,
        select("onnxruntime", {**rk3399, **CORES_OFF}).version,
    ) == ("1.19.2", "1.18.1")
