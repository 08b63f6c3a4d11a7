"""Estimates a step's progress from the counters that make and ninja print."""

import os
import re
from typing import Optional, Tuple

_COUNTER_PATTERN = re.compile(rb"^\[ *(?:(\d{1,3})%|(\d{1,9})/([1-9]\d{0,8}))\]", re.MULTILINE)
_TAIL_BYTES = 64 * 1024
# A resumed make first skips the finished targets, which would distort the rate.
_WARMUP_SECONDS = 20


def read_last_percent(log: str) -> Optional[float]:
    with open(log, "rb") as stream:
        stream.seek(max(0, stream.seek(0, os.SEEK_END) - _TAIL_BYTES))
        counters = _COUNTER_PATTERN.findall(stream.read())
    if not counters:
        return None
    percent, done, total = counters[-1]
    return min(100.0, float(percent) if percent else 100 * int(done) / int(total))


class ProgressEstimator:
    def __init__(self) -> None:
        self._baseline: Optional[Tuple[float, float]] = None

    def estimate_seconds_left(self, seconds: float, percent: float) -> Optional[int]:
        if seconds < _WARMUP_SECONDS:
            return None
        if self._baseline is None or percent < self._baseline[1]:
            self._baseline = (seconds, percent)
        elapsed, gained = seconds - self._baseline[0], percent - self._baseline[1]
        return round(elapsed / gained * (100 - percent)) if gained >= 1 else None
