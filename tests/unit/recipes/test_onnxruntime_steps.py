"""The build's scripts, run by bash on small trees."""

import os
import subprocess

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.core.errors import ProvisioningError

from tests.unit.recipes.boards import (
    JETPACK,
    create_board_facts,
    create_plan,
    get_configure_arguments,
    run_step,
    write_file,
)

# The flags that the recipe may use, of those that build.py has had since 1.0.
FLAGS_OF_1_0 = {
    *("--config", "--update", "--build_wheel", "--build_shared_lib", "--skip_submodule_sync"),
    *("--use_cuda", "--cuda_home", "--cudnn_home", "--use_tensorrt", "--tensorrt_home"),
    "--cmake_extra_defines",
}


def create_build(jetpack, **variables):
    return create_plan("onnxruntime", JETPACK[jetpack], **variables).build


def parse_defines(arguments):
    return dict(token.split("=", 1) for token in arguments[arguments.index("--cmake_extra_defines") + 1 :])


@pytest.mark.parametrize("jetpack", JETPACK)
def test_flags_match_version_and_board_gpu(jetpack, tmp_path):
    arguments = get_configure_arguments(create_build(jetpack), tmp_path)
    later_flags = {"--compile_no_warning_as_error"} if jetpack >= "5.1" else set()
    assert sorted(token for token in arguments if token.startswith("--")) == sorted(
        FLAGS_OF_1_0 | later_flags
    )
    defines = parse_defines(arguments)
    assert later_flags or defines["onnxruntime_DEV_MODE"] == "OFF"
    assert defines["CMAKE_CUDA_ARCHITECTURES"] == JETPACK[jetpack]["gpu_arch"]
    assert "CMAKE_CUDA_FLAGS" not in defines


@pytest.mark.parametrize(("jetpack", "tests"), [("4.3", None), ("4.4", None), ("4.6", "OFF"), ("6.2", "OFF")])
def test_unit_tests_are_disabled_from_1_8(jetpack, tests, tmp_path):
    defines = parse_defines(get_configure_arguments(create_build(jetpack), tmp_path))
    assert defines.get("onnxruntime_BUILD_UNIT_TESTS") == tests


@pytest.mark.parametrize(
    ("jetpack", "variables", "expected", "is_slow"),
    [
        ("6.0", {}, "OFF", False),
        ("6.2", {}, "OFF", False),
        ("7.0", {}, "OFF", False),
        ("6.2", {"ort_build_defines": {"onnxruntime_USE_FLASH_ATTENTION": True}}, "ON", True),
        # Upstream omits it itself.
        ("5.1", {}, None, False),
        ("6.2", {"ort_build_arguments": "--disable_contrib_ops"}, None, False),
    ],
)
def test_flash_attention_is_compiled_only_on_request(jetpack, variables, expected, is_slow, tmp_path):
    last = create_plan("onnxruntime", JETPACK[jetpack], ort_build_from_source=True, **variables)
    build = (*last.preferred, last)[0].build
    defines = parse_defines(get_configure_arguments(build, tmp_path))
    assert defines.get("onnxruntime_USE_FLASH_ATTENTION") == expected
    assert (build.job_memory_bytes > create_build("5.1").job_memory_bytes) == is_slow


@pytest.mark.parametrize(("device", "flags"), [("cuda", ["--use_cuda"]), ("cpu", [])])
def test_device_omits_other_providers(device, flags, tmp_path):
    build = create_build("5.1", ort_build_device=device, ort_build_from_source=True)
    assert [token for token in get_configure_arguments(build, tmp_path) if token.startswith("--use")] == flags
    assert not build.requires_tensorrt_tree


@pytest.mark.parametrize(("jetpack", "header"), [("4.6", "cuda_runtime_api.h"), ("7.0", "cccl/utility.h")])
def test_host_compiler_finds_cuda_headers(jetpack, header, tmp_path):
    write_file(tmp_path / "cuda/include" / header, "marker\n")
    preprocess = f"#!/bin/sh\necho '#include <{os.path.basename(header)}>' | g++ -E -x c++ - > result\n"
    write_file(tmp_path / "bin/cmake", preprocess).chmod(0o755)
    path = f"{tmp_path}/bin:{os.environ['PATH']}"
    run_step(create_build(jetpack), "compile", tmp_path, CUDA_HOME=tmp_path / "cuda", PATH=path)
    assert "marker" in (tmp_path / "result").read_text().split()


def test_custom_values_override_defaults_and_are_quoted(tmp_path):
    special = "a b;c $(touch ran) `touch ran` 'x\" $JOBS"
    build = create_build(
        "6.2",
        ort_build_debug_nodes=True,
        ort_build_defines={"CMAKE_CUDA_ARCHITECTURES": "87;72", "SPECIAL": special},
        ort_build_arguments=["--wheel_name_suffix", special],
    )
    arguments = get_configure_arguments(build, tmp_path)
    assert arguments[arguments.index("--wheel_name_suffix") + 1] == special
    expected = {
        "CMAKE_CUDA_ARCHITECTURES": "87;72",
        "SPECIAL": special,
        "onnxruntime_DEBUG_NODE_INPUTS_OUTPUTS": "ON",
    }
    assert expected.items() <= parse_defines(arguments).items()
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "value", ["--parallel 4", "--parallel=4", "--use_openmp", "--cmake_extra_defines A=1"]
)
def test_reserved_arguments_are_rejected(value):
    with pytest.raises(ProvisioningError, match="which is reserved for the role"):
        create_build("5.1", ort_build_arguments=value)


def test_system_protobuf_and_eigen_are_ignored_by_default(tmp_path):
    guards = {"FETCHCONTENT_TRY_FIND_PACKAGE_MODE": "NEVER", "CMAKE_DISABLE_FIND_PACKAGE_Eigen3": "ON"}
    assert guards.items() <= parse_defines(get_configure_arguments(create_build("6.0"), tmp_path)).items()
    build = create_build("6.0", ort_build_system_dependencies=True)
    assert not guards.keys() & parse_defines(get_configure_arguments(build, tmp_path)).keys()
    assert [source.destination for source in build.sources] == ["onnxruntime"]


def test_recent_version_disables_telemetry(tmp_path):
    arguments = get_configure_arguments(create_build("7.2", ort_build_version="1.32.0"), tmp_path)
    assert parse_defines(arguments)["onnxruntime_USE_TELEMETRY"] == "OFF"


def test_eigen_step_replaces_only_pinned_commit(tmp_path):
    build = create_build("6.0")
    commit = build.sources[1].commit
    other_lines = (
        f"# eigen;{commit}\ndate;https://host.example/{commit}.zip;1\neigen;https://fork.example/e.zip;2\n"
    )
    deps = write_file(
        tmp_path / "onnxruntime/cmake/deps.txt", f"{other_lines}eigen;https://host.example/{commit}.zip;3\n"
    )
    for _ in range(2):
        run_step(build, "use the fetched Eigen", tmp_path)
        assert deps.read_text() == f"{other_lines}eigen;{tmp_path}/eigen;3\n"


def test_fixed_gpu_targets_are_removed(tmp_path):
    line = 'set(CMAKE_CUDA_FLAGS "${CMAKE_CUDA_FLAGS}%s") # M series\n'
    lists = write_file(
        tmp_path / "onnxruntime/cmake/CMakeLists.txt", line % " -gencode=arch=compute_50,code=sm_50"
    )
    run_step(create_build("4.3"), "drop the fixed GPU targets", tmp_path)
    assert lists.read_text() == line % ""


@pytest.mark.parametrize(("version", "accepted"), [("1.16.3", True), ("1.16.30", False), ("1.17.0", False)])
def test_version_check_rejects_other_source_version(version, accepted, tmp_path):
    write_file(tmp_path / "onnxruntime/VERSION_NUMBER", f"{version}\n")
    assert run_step(create_build("5.1"), "check the source", tmp_path) == accepted


def test_python_3_6_pins_arm_compatible_numpy():
    assert "numpy==1.19.4" in create_build("4.6.1").python_packages
    assert "numpy<2" in create_build("6.0").python_packages


def test_install_copies_providers_and_is_idempotent(tmp_path):
    build = create_plan("onnxruntime", create_board_facts("20.04"), ort_build_from_source=True).build
    tree, headers = tmp_path / "onnxruntime/build/Linux/Release", tmp_path / "onnxruntime/include/onnxruntime"
    for name in ("libonnxruntime.so.1.16.3", "libonnxruntime_providers_cuda.so", "libonnxruntime_util.a"):
        write_file(tree / name)
    (tree / "libonnxruntime.so").symlink_to("libonnxruntime.so.1.16.3")
    write_file(headers / "core/session/onnxruntime_c_api.h", "#define API 16\n")
    write_file(headers / "core/providers/cpu/cpu_provider_factory.h", '#include "onnxruntime_c_api.h"\n')
    for _ in range(2):
        run_step(build, "install", tmp_path, DESTDIR=tmp_path / "staging", PREFIX="/opt/ort")
    prefix = tmp_path / "staging/opt/ort"
    assert sorted(os.listdir(prefix / "lib")) == [
        *("libonnxruntime.so", "libonnxruntime.so.1.16.3", "libonnxruntime_providers_cuda.so", "pkgconfig")
    ]
    assert (prefix / "lib/pkgconfig/libonnxruntime.pc").read_text().startswith("prefix=/opt/ort\n")
    preprocess = ["cc", "-E", f"-I{prefix}/include/onnxruntime", "-"]
    assert "\n16" in subprocess.check_output(
        preprocess, input="#include <cpu_provider_factory.h>\nAPI", text=True
    )
