import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.core.errors import ProvisioningError
from ansible_collections.edgelab.boards.plugins.plugin_utils.verification.target import (
    Target,
    list_accepted_tags,
)

from tests.unit.verify.builders import NANO


@pytest.mark.parametrize(
    ("key", "expected", "values"),
    [
        ("arch", "aarch64", ["arm64", " AArch64 "]),
        ("arch", "armv7l", ["armhf"]),
        ("python", "3.10", ["3.10", "3.10.12", "cp310", "Python 3.10", "python3.10\r"]),
        ("python", "3.6", ["cp36m", "v3.6"]),
        ("glibc", "2.27", ["GLIBC_2.27", "v2.27"]),
        ("glibcxx", "3.4.25", ["GLIBCXX_3.4.25"]),
        ("gpu_arch", "53", [53, "5.3", "sm_53", "SM53", "compute_53"]),
        ("gpu_arch", "110", ["11.0", 110]),
        ("cuda", "10.2", ["10.2.300", "V10.2", "cuda-10.2"]),
        ("cuda", "", ["", "none", False]),
        ("cuda", None, [None]),
        ("tensorrt", "8.2.1", ["8.2.1.9", "v8.2.1"]),
        ("cudnn", "8", [8]),
        ("libraries", {"liba.so", "libb.so"}, ["liba.so, libb.so", ["liba.so", "libb.so"]]),
    ],
)
def test_from_options_normalizes_values(key, expected, values):
    assert [getattr(Target.from_options({key: value}), key) for value in values] == [expected] * len(values)


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"python": 3.10}, "quotes"),
        ({"gpu_arch": 5.3}, "quotes"),
        ({"pyhton": "3.6"}, "Did you mean 'python'"),
        ({"colour": "red"}, "Its keys are arch, "),
        ({"arch": "arm"}, "aarch64, armv7l or x86_64"),
        ({"gpu_arch": "nano"}, 'like "53"'),
        ({"python": "3"}, 'like "3.6"'),
        ({"cuda": ["10.2"]}, 'like "10.2"'),
        ({"libraries": 3}, "libgomp"),
    ],
)
def test_from_options_rejects_invalid_values(options, remedy):
    with pytest.raises(ProvisioningError, match=remedy):
        Target.from_options(options)


def test_from_facts_distinguishes_absent_from_unknown():
    facts = {"arch": "aarch64", "python": None, "cuda": None, "libraries": ["libz.so.1"], "model": "Firefly"}
    assert Target.from_facts(facts) == Target(arch="aarch64", cuda="", libraries=frozenset({"libz.so.1"}))


def test_options_override_defaults_and_drop_contradicting_libraries():
    assert Target.from_options({"python": "3.8"}, NANO).libraries == NANO.libraries
    other = Target.from_options({"cudnn": "9.3"}, NANO)
    assert (other.cudnn, other.cuda, other.libraries) == ("9.3", "10.2", None)


def test_to_json_uses_option_keys():
    keys = ["arch", "python", "glibc", "glibcxx", "cxxabi", "gpu_arch", "cuda", "cudnn", "tensorrt"]
    assert list(NANO.to_json()) == [*keys, "libraries"]
    assert Target.from_options(NANO.to_json()) == NANO


def test_accepted_tags_are_ordered_and_bounded():
    tags = [str(tag) for tag in list_accepted_tags(NANO)]
    expected_order = [
        "cp36-cp36m-manylinux_2_27_aarch64",
        "cp36-cp36m-manylinux2014_aarch64",
        "cp36-cp36m-linux_aarch64",
        "cp35-abi3-manylinux2014_aarch64",
        "py3-none-manylinux2014_aarch64",
        "py3-none-any",
    ]
    assert [tag for tag in tags if tag in expected_order] == expected_order
    assert not [tag for tag in tags if "2_28" in tag or "cp37" in tag or "x86" in tag]
    with pytest.raises(ProvisioningError, match="glibc"):
        list_accepted_tags(Target(arch="aarch64", python="3.6"))
