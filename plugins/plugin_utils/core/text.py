"""Prepares text for printing: shortens lists, and makes untrusted text safe."""

import re
from functools import partial
from typing import Any

from .redaction import map_strings, redact_values

# Control characters except tab and line feed, bidirectional controls, and surrogates from invalid UTF-8.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def join_names(names: list[str], max_count: int = 20) -> str:
    excess = len(names) - max_count
    return ", ".join(names[:max_count]) + (f" and {excess} more" if excess > 0 else "")


def sanitize_line(text: object) -> str:
    """Return `text` as one line that cannot move the cursor or forge a table row."""
    return sanitize_values(str(text)).replace("\n", " ").replace("\t", " ")


def sanitize_values(value: Any) -> Any:
    """Sanitize and redact every string in `value`, which is about to be printed. Keep line feeds and tabs."""
    return map_strings(partial(_UNPRINTABLE.sub, " "), redact_values(value))
