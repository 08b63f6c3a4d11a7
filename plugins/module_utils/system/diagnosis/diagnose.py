"""Identifies the cause of a failed build, installation or smoke test from its log."""

import io
from typing import BinaryIO, NamedTuple, Optional

from ...core.types import JsonObject
from .findings import UNKNOWN, Finding, parse_finding
from .kinds.machine import KILLED
from .line_classification import ERROR_PATTERNS, KILL_PATTERNS, NON_FAILURES, Category, classify_line
from .patterns import LazyPattern
from .ranking import evaluate_excerpt, evaluate_tail
from .scan import CONTEXT_LINES, Chunk, read_chunks

# Evaluating an error takes 1 ms. After this many without a result, only the log's tail is searched.
MAX_EVALUATIONS = 2000
_NO_ERROR_REMEDY = "No line of the log reports an error. Read its end, and check whether the board restarted."
_URL_CREDENTIALS = LazyPattern(r"(?<=://)[^/\s]+(?=@)")


class Diagnosis(NamedTuple):
    """`line` is empty and `line_number` is 0 if the log has no error."""

    cause: str
    line: str
    remedy: str
    line_number: int

    def to_json(self) -> JsonObject:
        """Return the task result of build_diagnose, whose keys are public."""
        return {
            "cause": self.cause,
            "line": self.line,
            "remedy": self.remedy,
            "line_number": self.line_number,
        }


def diagnose_file(path: str) -> Diagnosis:
    """Raise OSError if the log at `path` cannot be read."""
    with open(path, "rb") as stream:
        return _diagnose_stream(stream)


def diagnose_text(text: str) -> Diagnosis:
    return _diagnose_stream(io.BytesIO(text.encode("utf-8", "replace")))


def _diagnose_stream(stream: BinaryIO) -> Diagnosis:
    finding = _find_first_failure(stream)
    if finding is None:
        return Diagnosis(UNKNOWN, "", _NO_ERROR_REMEDY, 0)
    line, remedy = (_URL_CREDENTIALS.sub("***", text) for text in (finding.line.text, finding.remedy))
    return Diagnosis(finding.cause, line, remedy, finding.line.number)


def _find_first_failure(stream: BinaryIO) -> Optional[Finding]:
    unexplained: Optional[Finding] = None
    summary: Optional[Finding] = None
    evaluation_count = 0
    for chunk in read_chunks(stream):
        is_skipped = unexplained or (evaluation_count > MAX_EVALUATIONS and not chunk.is_near_end)
        for span in [] if is_skipped else chunk.find_spans(ERROR_PATTERNS):
            if classify_line(chunk.get_text(*span)) in NON_FAILURES:
                continue
            evaluation_count += 1
            finding = evaluate_excerpt(*chunk.get_excerpt(*span))
            if finding is None:
                continue
            if finding.category is Category.SUMMARY:
                if summary is None or summary.cause == UNKNOWN != finding.cause:
                    summary = finding
            elif finding.cause != UNKNOWN:
                return finding
            elif summary and _is_consequence_of(finding, summary):
                return summary
            else:
                unexplained = finding
                break
        # A kill is never the consequence of an earlier error, and often its reason.
        kill = _find_first_kill(chunk) if unexplained else None
        if kill:
            return kill
    return unexplained or evaluate_tail(*chunk.get_tail()) or summary


def _is_consequence_of(failure: Finding, summary: Finding) -> bool:
    return summary.cause != UNKNOWN and failure.line.number - summary.line.number <= CONTEXT_LINES


def _find_first_kill(chunk: Chunk) -> Optional[Finding]:
    for span in chunk.find_spans(KILL_PATTERNS):
        if KILLED.patterns.search(chunk.get_text(*span)):
            finding = parse_finding(*chunk.get_excerpt(*span))
            if finding and finding.cause == KILLED.cause:
                return finding
    return None
