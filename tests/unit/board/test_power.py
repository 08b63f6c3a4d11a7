import random

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.core.commands import CommandResult
from ansible_collections.edgelab.boards.plugins.module_utils.core.errors import ProvisioningError
from ansible_collections.edgelab.boards.plugins.module_utils.core.records import Record
from ansible_collections.edgelab.boards.plugins.module_utils.resources import governors
from ansible_collections.edgelab.boards.plugins.module_utils.resources.jetson import clocks, performance
from ansible_collections.edgelab.boards.plugins.module_utils.resources.jetson.power_modes import (
    parse_mode_id,
    parse_modes,
    select_mode,
)
from ansible_collections.edgelab.boards.plugins.module_utils.resources.units import UnitState

ABSENT_UNIT = UnitState(None, False)
UNCHANGED_STATE = {"mode": None, "clocks": None, "fan": None, "allow_reboot": False}
NX_MODES = "15W_2CORE 15W_4CORE 15W_6CORE 10W_2CORE 10W_4CORE 10W_DESKTOP 20W_2CORE 20W_4CORE 20W_6CORE"
FAMILIES = {
    "Nano": ("MAXN 5W", "MAXN"),
    "TX2": ("MAXN MAXQ MAXP_CORE_ALL MAXP_CORE_ARM MAXP_CORE_DENVER", "MAXN"),
    "Xavier NX": (" ".join(f"MODE_{name}" for name in NX_MODES.split()), "MODE_20W_6CORE"),
    "Xavier NX before JetPack 4.6": (
        " ".join(f"MODE_{name}" for name in NX_MODES.split()[:5]),
        "MODE_15W_6CORE",
    ),
    "AGX Xavier": ("MAXN MODE_10W MODE_15W MODE_30W_ALL MODE_30W_6CORE MODE_15W_DESKTOP", "MAXN"),
    "Orin Nano 8GB": ("15W 7W", "15W"),
    "Orin Nano 4GB": ("10W 7W_AI 7W_CPU", "10W"),
    "Orin Nano Super": ("15W 25W MAXN_SUPER 7W", "MAXN_SUPER"),
    "Orin NX": ("MAXN 10W 15W 25W", "MAXN"),
    "Orin NX Super": ("MAXN_SUPER 10W 15W 25W 40W", "MAXN_SUPER"),
    "AGX Orin": ("MAXN MODE_15W MODE_30W MODE_50W", "MAXN"),
    "Thor": ("MAXN 120W 90W 70W", "MAXN"),
}


def render_configuration(names):
    lines = [
        "# < POWER_MODEL ID=9 NAME=EXAMPLE >",
        "< PARAM TYPE=FILE NAME=CPU_ONLINE >",
        "CORE_0 /sys/online",
    ]
    for index, name in enumerate(names.split()):
        cores = int(name[-5]) if name.endswith("CORE") else 4
        lines.append(f"< POWER_MODEL ID={index} NAME={name} >")
        lines += [f"CPU_ONLINE CORE_{core} {int(core < cores)}" for core in range(6)]
        # Fewer cores may run faster.
        lines.append(f"CPU MAX_FREQ {2000000 - 100000 * cores}")
    return [*lines, "< PM_CONFIG DEFAULT=0 >"]


def create_modes(names):
    return parse_modes("\n".join(render_configuration(names)))


@pytest.mark.parametrize("family", FAMILIES)
def test_select_mode_max_returns_fastest_mode(family):
    names, fastest = FAMILIES[family]
    selected = select_mode("max", create_modes(names))
    assert (selected.name, selected.id) == (fastest, names.split().index(fastest))


@pytest.mark.parametrize("requested", ["MODE_30W", "30W", "30 w", "mode-30w"])
def test_select_mode_normalizes_name(requested):
    assert select_mode(requested, create_modes(FAMILIES["AGX Orin"][0])).id == 2


@pytest.mark.parametrize("requested", ["0", "MAXQ"])
def test_select_mode_lists_available_modes_for_id_or_unknown_name(requested):
    with pytest.raises(ProvisioningError, match="one of: MAXN, 5W, max"):
        select_mode(requested, create_modes("MAXN 5W"))


def test_parse_modes_accepts_custom_modes_and_irregular_spacing():
    text = """<PARAM TYPE=CLOCK NAME=EMC >
MAX_FREQ_KNEXT /sys/cap
< POWER_MODEL ID=0 NAME=MAXN >
GPU MAX_FREQ  -1
GPU_POWER_CONTROL_ENABLE GPU_PWR_CNTL_EN on
EMC MAX_FREQ 0
< POWER_MODEL ID=2 NAME=FieldStation >
EMC MAX_FREQ 1600000000
< POWER_MODEL ID=3 NAME=MODE_28_1_W >
"""
    selected = [select_mode(name, parse_modes(text)).id for name in ("max", "fieldstation", "28_1_W")]
    assert selected == [0, 2, 3]


@pytest.mark.parametrize("seed", range(20))
def test_parse_modes_ignores_whitespace_comments_and_line_endings(seed):
    rng = random.Random(seed)
    names, _ = rng.choice(list(FAMILIES.values()))
    lines = [
        rng.choice(["", "\t", "  "])
        + line.replace(" ", rng.choice([" ", "\t", "   "]))
        + rng.choice(["", " ", " # < POWER_MODEL ID=7 NAME=NO >", "\n"])
        for line in render_configuration(names)
    ]
    assert parse_modes(rng.choice(["\n", "\r\n"]).join(lines)) == create_modes(names)


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("NV Power Mode: MAXN\n0\n", 0),
        ("NV Fan Mode:cool\nNV Power Mode: MODE_20W_6CORE\n8\n", 8),
        ("NVPM WARN: fan mode is not set!\nNV Power Mode: 5W\n1\nNVPM ERROR: Error opening 13\n", 1),
        ("NVPM WARN: power mode is not set!\n", None),
    ],
)
def test_parse_mode_id_ignores_warnings(output, expected):
    assert parse_mode_id(output) == expected


def is_pinned(sysfs, cores, gpus):
    """Write `cores` (online, minimum, maximum) and `gpus` (name, minimum, maximum) to `sysfs`, and read them."""
    files = {"class/devfreq/15340000.vic/min_freq": 1, "class/devfreq/15340000.vic/max_freq": 9}
    for index, (online, minimum, maximum) in enumerate(cores):
        core = f"devices/system/cpu/cpu{index}"
        files |= {f"{core}/cpufreq/scaling_min_freq": minimum, f"{core}/cpufreq/scaling_max_freq": maximum}
        files |= {} if online is None else {f"{core}/online": online}
    for name, minimum, maximum in gpus:
        files |= {f"class/devfreq/{name}/min_freq": minimum, f"class/devfreq/{name}/max_freq": maximum}
    for name, value in files.items():
        (sysfs / name).parent.mkdir(parents=True, exist_ok=True)
        (sysfs / name).write_text(f"{value}\n")
    return clocks.is_every_clock_pinned(clocks.read_frequency_ranges(str(sysfs)))


@pytest.mark.parametrize(
    "gpu", ["57000000.gpu", "17000000.gp10b", "17000000.gv11b", "17000000.ga10b", "17000000.gpu", "gpu-gpc-0"]
)
def test_pinned_clocks_include_gpu_of_every_module(tmp_path, gpu):
    cores = [(None, 9, 9), (1, 9, 9), (0, 1, 9)]
    assert is_pinned(tmp_path, cores, [(gpu, 5, 5)])
    assert not is_pinned(tmp_path, cores, [(gpu, 1, 5)])


def test_clocks_are_not_pinned_with_unpinned_core_or_missing_gpu(tmp_path):
    assert not is_pinned(tmp_path / "a", [(1, 9, 9)] * 11 + [(1, 1, 9)], [("17000000.gpu", 5, 5)])
    assert not is_pinned(tmp_path / "b", [(1, 9, 9)], [])


def create_jetson(modes=(), has_jetson_clocks=True, **desired_state):
    observed = performance.PerformanceState(
        modes, 1, "boot", has_jetson_clocks, False, ABSENT_UNIT, None, ABSENT_UNIT
    )
    return performance.JetsonPerformance({**UNCHANGED_STATE, **desired_state}, Record(None, {})), observed


def test_board_without_modes_reports_note_for_max_and_rejects_name():
    resource, observed = create_jetson(mode="max")
    assert resource.plan(observed) == []
    assert "lists none" in resource.describe(observed)["notes"][0]
    with pytest.raises(ProvisioningError, match="lists no power mode"):
        create_jetson(mode="MAXN")[0].plan(observed)


def test_clocks_are_rejected_without_jetson_clocks():
    resource, observed = create_jetson(has_jetson_clocks=False, clocks=True)
    with pytest.raises(ProvisioningError, match="no /usr/bin/jetson_clocks"):
        resource.plan(observed)


@pytest.mark.parametrize("kernel_error", ["tpc_pg_mask: 16", "fbp_pg_mask: 19"])
def test_reboot_is_not_pending_if_nvpmodel_cannot_stage_mode(monkeypatch, kernel_error):
    output = f"NVPM ERROR: Error writing 2 to /sys/devices/gpu.0/{kernel_error}\n"
    monkeypatch.setattr(performance, "try_run", lambda command: CommandResult(255, output))
    monkeypatch.setattr(performance, "query_mode_id", lambda: 1)
    resource, observed = create_jetson(create_modes("10W 7W_AI"), mode="10W")
    with pytest.raises(ProvisioningError, match=r"only at boot.*DEFAULT=0"):
        resource.plan(observed)[0].apply()
    assert not resource.describe(observed)["reboot_pending"]


def test_governors_skip_unavailable_max_and_reject_unavailable_name():
    controls = [
        governors.Control("cpu", "/cpu", "schedutil", ["schedutil", "performance"]),
        governors.Control("gpu", "/gpu", "simple_ondemand", ["simple_ondemand"]),
    ]
    observed = governors.GovernorState(controls, ABSENT_UNIT, False, None)
    desired_state = dict.fromkeys(("cpu", "gpu", "memory"), "max")
    resource = governors.Governors(desired_state, Record(None, {}))
    assert [step.summary for step in resource.plan(observed)] == [
        "set /cpu to performance",
        f"enable {governors.UNIT}",
    ]
    assert [note[:17] for note in resource.describe(observed)["notes"]] == ["The gpu keeps its"]
    with pytest.raises(ProvisioningError, match="no gpu governor 'performance'"):
        governors.Governors({**desired_state, "gpu": "performance"}, Record(None, {})).plan(observed)
