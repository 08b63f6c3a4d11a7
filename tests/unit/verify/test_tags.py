import pytest
from ansible_collections.edgelab.boards.plugins.plugin_utils.verification.target import Target
from ansible_collections.edgelab.boards.plugins.plugin_utils.verification.wheel import verify_wheel

from tests.unit.verify.builders import (
    NANO,
    RK3399,
    create_elf,
    create_wheel,
    get_failed_checks,
    join_messages,
)

CORE = create_elf(module="_core")


@pytest.mark.parametrize(
    ("tag", "cause"),
    [
        ("py2.py3-none-any", None),
        ("cp36-none-linux_aarch64", None),
        ("cp35-abi3-manylinux_2_27_aarch64.manylinux_2_28_aarch64", None),
        ("py2-none-any", "the board has Python 3.6"),
        ("cp37-abi3-linux_aarch64", "the board has Python 3.6"),
        ("cp36-cp36-linux_aarch64", "ABI tag of Python 3.6 is cp36m"),
        ("cp36-cp36m-manylinux_2_28_aarch64", "glibc 2.28, but the board has 2.27"),
        ("cp36-cp36m-linux_x86_64", "says linux_x86_64"),
        ("cp36-cp36m-macosx_11_0_arm64", "says macosx"),
        ("cp36-cp36m-musllinux_1_1_aarch64", "says musllinux"),
    ],
)
def test_file_name_tags_match_target(tmp_path, tag, cause):
    result = verify_wheel(create_wheel(tmp_path, {}, tag=tag), NANO)
    assert get_failed_checks(result) == ({"tags"} if cause else set())
    assert (cause or "") in join_messages(result.errors)


@pytest.mark.parametrize("target", [RK3399, Target()])
def test_nonexistent_abi_in_file_name_is_rejected(tmp_path, target):
    path = create_wheel(tmp_path, {}, tag="cp38-cp38m-linux_aarch64", inner="cp38-cp38-linux_aarch64")
    assert "WHEEL inside says cp38-cp38-linux_aarch64" in join_messages(verify_wheel(path, target).errors)


@pytest.mark.parametrize(
    ("tag", "inner", "files", "rejected"),
    [
        ("cp36-cp36m-linux_aarch64", "cp38-cp38-linux_aarch64", {"_core.so": CORE}, True),
        ("py3-none-linux_aarch64", "cp38-cp38-linux_aarch64", {"_core.so": CORE}, True),
        ("cp36-cp36m-linux_aarch64", "cp36-cp36m-win_amd64", {"_core.pyd": b"MZ"}, True),
        ("cp36-cp36m-manylinux2014_aarch64", "cp36-cp36m-linux_aarch64", {"_core.so": CORE}, False),
        ("cp36-cp36m-linux_aarch64", "cp36-cp36m-linux_x86_64", {"_core.so": CORE}, False),
        ("py3-none-linux_aarch64", "cp38-cp38-linux_aarch64", {"libdemo.so": create_elf()}, False),
        ("py3-none-linux_aarch64", "py3-none-any", {"libdemo.so": create_elf()}, False),
    ],
)
def test_renamed_wheels(tmp_path, tag, inner, files, rejected):
    result = verify_wheel(create_wheel(tmp_path, files, tag=tag, inner=inner), NANO)
    assert get_failed_checks(result) == ({"tags"} if rejected else set())


@pytest.mark.parametrize(
    "name",
    [
        "jy7nqva7l88mq9i8bw3g3sklzf4kccn2.whl",
        "demo-1.0-cp36-cp36m-linux_aarch64 (1).whl",
        "demo-1.0-cp36-cp36m-linux_aarch64.whl.1",
        "demo_gpu-1.0-cp36-cp36m-linux_aarch64.whl",
        "demo-2.0-cp36-cp36m-linux_aarch64.whl",
    ],
)
def test_invalid_file_name_suggests_correct_name(tmp_path, name):
    original = create_wheel(tmp_path, {})
    (finding,) = verify_wheel(original.rename(tmp_path / name), NANO).errors
    assert f"Rename it to {original.name}." in finding.message


@pytest.mark.parametrize(
    ("required", "rejected"), [(">=3.7", True), ("<3.6", True), (">=3.6.2", False), (">=3.5.*", False)]
)
@pytest.mark.parametrize("target", [NANO, Target()])
def test_requires_python(tmp_path, target, required, rejected):
    result = verify_wheel(create_wheel(tmp_path, {}, metadata=f"Requires-Python: {required}\n"), target)
    assert get_failed_checks(result) == ({"tags"} if rejected else set())


@pytest.mark.parametrize(
    ("suffixes", "rejected"),
    [
        ([".cpython-36m-aarch64-linux-gnu"], False),
        ([".abi3"], False),
        ([".cpython-36m-aarch64-linux-gnu", ".cpython-38-aarch64-linux-gnu"], False),
        ([".cpython-38-aarch64-linux-gnu"], True),
        ([".cpython-36m-x86_64-linux-gnu"], True),
    ],
)
@pytest.mark.parametrize("target", [NANO, Target()])
def test_extension_suffixes(tmp_path, target, suffixes, rejected):
    result = verify_wheel(
        create_wheel(tmp_path, {f"demo/_core{suffix}.so": CORE for suffix in suffixes}), target
    )
    assert get_failed_checks(result) == ({"tags"} if rejected else set())
