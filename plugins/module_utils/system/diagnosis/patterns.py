"""Regular expressions that are compiled on first use."""

import re
from typing import Match, Optional, Pattern


class LazyPattern:
    """Matches any of `alternatives`."""

    def __init__(self, *alternatives: str) -> None:
        self._source = "|".join(alternatives)
        self._compiled: Optional[Pattern[str]] = None

    def _get_pattern(self) -> Pattern[str]:
        if self._compiled is None:
            self._compiled = re.compile(self._source)
        return self._compiled

    def search(self, text: str) -> Optional[Match[str]]:
        return self._get_pattern().search(text)

    def match(self, text: str) -> Optional[Match[str]]:
        return self._get_pattern().match(text)

    def sub(self, replacement: str, text: str) -> str:
        return self._get_pattern().sub(replacement, text)


class FailureKind:
    """One kind of failure: case-insensitive `patterns` for its messages, and its remedy.

    The first captured group fills {name} in `remedy`. `matches_warnings` is for failures that programs
    report as a warning before they continue with a wrong result.
    """

    def __init__(self, cause: str, remedy: str, *patterns: str, matches_warnings: bool = False) -> None:
        self.cause = cause
        self.remedy = remedy
        self.patterns = LazyPattern("(?i)" + "|".join(patterns))
        self.matches_warnings = matches_warnings
