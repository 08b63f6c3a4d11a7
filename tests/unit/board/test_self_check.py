import ipaddress
import random
import re

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.core.errors import ProvisioningError
from ansible_collections.edgelab.boards.plugins.module_utils.operations.self_check import (
    catalog,
    checks,
    system,
)
from ansible_collections.edgelab.boards.plugins.module_utils.operations.self_check.privacy import (
    redact_text,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.workflows import self_check


def test_run_checks_isolates_exceptions(monkeypatch):
    def raise_provisioning_error():
        raise ProvisioningError("No.", "Do this.")

    def raise_not_applicable():
        raise checks.NotApplicableError("no fan")

    functions = [
        lambda: {}["ada-laptop"],
        raise_provisioning_error,
        raise_not_applicable,
        lambda: (True, "fine \udcff"),
    ]
    assumptions = [checks.add_assumption("text")(function) for function in functions]
    monkeypatch.setattr(catalog, "CHECKS", list(map(checks.define_check("name", "tests"), assumptions)))
    assert [(result["status"], result["observed"]) for result in catalog.run_checks(["ada-laptop"])] == [
        ("does not hold", "crashed in test_self_check.py, <lambda>: KeyError: '<hidden>'"),
        ("does not hold", "No."),
        ("not applicable", "no fan"),
        ("holds", "fine ?"),
    ]


def test_check_glibc_fails_for_old_version(monkeypatch):
    assert system.check_glibc.observe()[0]
    monkeypatch.setattr("os.confstr", lambda name: "glibc 2.9")
    assert system.check_glibc.observe() == (False, "2.9")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("proxy http://me:s3cret@proxy.lab:3128/ failed", "proxy <hidden> failed"),
        ("me:s3cret@proxy:3128 and a.b@lab.example", "<hidden>:3128 and <hidden>"),
        ("/home/zed/x.conf: /media/zed/STICK", "/home/<hidden>: /media/<hidden>"),
        ("4.9.253-WombatZhu2 by bo, not a robot", "4.9.253-<hidden>2 by <hidden>, not a robot"),
        ("cam3 in cs.uni.example is CAM3.cs.uni.example", "<hidden> in <hidden> is <hidden>"),
        ("MODE_张伟 1423019", "MODE_<hidden> <hidden>"),
    ],
)
def test_redact_text_replaces_personal_data(text, expected):
    assert redact_text(text, ["wombatzhu", "bo", "cam3.cs.uni.example", "张伟", "1423019"]) == expected


@pytest.mark.parametrize(
    "text",
    [
        "nvidia,p3448-0000 nvidia,jetson-nano, Ubuntu 18.04, kernel 4.9.253-tegra, 17:05:08",
        "nvinfer1::ILogger at NvInfer.h:12:7: error; edgelab-distcc@.service; CUDA 10.2.7",
    ],
)
def test_redact_text_keeps_factory_names_and_versions(text):
    assert redact_text(text, ["nvidia", "nano", "ubuntu", "lab", "7", "10.0.2.7", "", "p"]) == text


@pytest.mark.parametrize("seed", range(20))
def test_redact_text_replaces_addresses_in_any_context(seed):
    rng = random.Random(seed)
    mac = rng.choice(":-").join(f"{byte:02X}" for byte in rng.randbytes(6))
    v6 = ipaddress.IPv6Address(0xFE80 << 112 | rng.getrandbits(64))
    for address in (mac, ipaddress.IPv4Address(rng.getrandbits(32)), v6, v6.exploded):
        for template in ("{}", "at {}.", "[{}]:22", "addr={}: refused", "({}/24)", "addr:{} up"):
            assert redact_text(template.format(address), []) == template.format("<hidden>")


def test_render_report_replaces_control_characters():
    forged = {
        "name": "a",
        "assumption": "",
        "needed_for": "",
        "status": "does not hold",
        "observed": "\nb: holds\x1b",
    }
    assert re.findall(r"(?m)^\w+: .*|\x1b", self_check.render_report([forged])) == ["a: does not hold"]
