import random

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.builds.progress import (
    ProgressEstimator,
    read_last_percent,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.builds.monitor import describe_build

NOISE = (
    b"a.cc:3: warning: x[1/2]",
    b"  [ 99%] quoted",
    b"[3/0] x",
    b"\xff\xfe",
    b"[" + b"9" * 5000 + b"/1]",
    b"",
)


def test_read_last_percent_ignores_other_output(tmp_path):
    rng, log = random.Random(2), tmp_path / "log"
    for _ in range(300):
        lines, expected = [], None
        for _ in range(rng.randint(0, 12)):
            done, total = sorted((rng.randint(1, 3000), rng.randint(1, 3000)))
            make, ninja = (
                (b"[%3d%%] Building" % (done % 101), done % 101),
                (b"[%d/%d] CXX" % (done, total), 100 * done / total),
            )
            line, expected = rng.choice([make, ninja, (rng.choice(NOISE), expected)])
            lines.append(line)
        log.write_bytes(b"\n".join(lines))
        assert read_last_percent(str(log)) == pytest.approx(expected)


def test_estimate_ignores_warmup_of_resumed_build():
    estimator = ProgressEstimator()
    samples = (2, 10), (8, 80), (60, 81), (120, 82)
    assert [estimator.estimate_seconds_left(*sample) for sample in samples] == [None, None, None, 1080]


def test_counter_reset_restarts_estimate():
    estimator = ProgressEstimator()
    samples = (30, 50), (40, 5), (50, 10)
    assert [estimator.estimate_seconds_left(*sample) for sample in samples] == [None, None, 180]


def test_describe_build_includes_step_percent_and_time_left():
    state = {
        "title": "x 1",
        "status": "running",
        "step": "compile",
        "done": 2,
        "step_count": 5,
        "percent": 94,
    }
    assert (
        describe_build({**state, "seconds_left": 7200}) == "x 1, step 3 of 5 (compile), 94%, about 2.0 h left"
    )
