"""Streams a log, and locates the few regions that have to be parsed line by line."""

import re
from functools import lru_cache
from typing import BinaryIO, Iterator, List, NamedTuple, Sequence, Tuple

from .patterns import LazyPattern

CHUNK_BYTES = 1 << 18
CONTEXT_BYTES = 1 << 16
CONTEXT_LINES = 60
# Errors occur in clusters, whose context lines overlap.
LINE_CACHE_SIZE = 256
# A longer line is truncated in the middle: messages are at its ends, with argument lists between.
MAX_LINE_BYTES = 1600

_CONTROL_SEQUENCE = LazyPattern(
    r"\x1b\[[0-?]*[ -/]*[@-~]",
    r"\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)",
    r"\x1b\(B",
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ufeff]",
)
_PUNCTUATION = {0x2018: "'", 0x2019: "'", 0x201C: '"', 0x201D: '"', 0xFF1A: ": ", 0xFF08: "(", 0xFF09: ")"}
_TIME = r"\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
_PREFIX = LazyPattern(
    r"(?:(?:"
    rf"(?:[A-Z][a-z]{{2}} [ \d]\d |[\d-]{{10}}T){_TIME} \S+ (?:[\w.@-]+\[\d+\]|kernel):"  # journal
    rf"|\[?(?:\d{{4}}[-/]\d\d[-/]\d\d[T ])?{_TIME}\]?:?"
    r"|\[ *\d+\.\d+s?\]"  # seconds since the start
    r"|#\d+ \d+\.\d+|\d+\.\d{1,3}(?= )"  # docker build
    r"|[a-z][\w.-]*[-_]\d+ +\|"  # docker compose
    r")(?: |$))+"
)


class Line(NamedTuple):
    number: int
    text: str


# Context lines, and the index of the line that they surround.
Excerpt = Tuple[List[Line], int]


def normalize_text(text: str) -> str:
    """Return `text` with the quotes and colons of the C locale."""
    return text.translate(_PUNCTUATION)


def _truncate_line(line: bytes) -> bytes:
    if len(line) <= MAX_LINE_BYTES:
        return line
    return line[: MAX_LINE_BYTES // 2] + b" ... " + line[-MAX_LINE_BYTES // 2 :]


@lru_cache(maxsize=LINE_CACHE_SIZE)
def _decode_line(line: bytes) -> str:
    text = _CONTROL_SEQUENCE.sub("", line.decode("utf-8", "replace"))
    prefix = _PREFIX.match(text)
    return text[prefix.end() if prefix else 0 :].strip()


def _split_lines(data: bytes, first_number: int) -> List[Tuple[int, bytes]]:
    """Split `data` into numbered lines. Progress bar redraws are separate lines with the same number."""
    return [
        (number, part)
        for number, line in enumerate(data.split(b"\n"), first_number)
        for part in line.rstrip(b"\r").split(b"\r")
    ]


class Chunk(NamedTuple):
    """Complete lines of the log, with the bytes before and after them."""

    before: bytes
    data: bytes
    after: bytes
    first_number: int

    @property
    def is_near_end(self) -> bool:
        return len(self.after) < CHUNK_BYTES // 2

    def find_spans(self, patterns: Sequence[bytes]) -> List[Tuple[int, int]]:
        """Return the start and end offsets of the lines that match any of the lower-case `patterns`."""
        folded = self.data.lower().replace(b"\r", b"\n")
        spans = set()
        for pattern in patterns:
            search = re.compile(pattern).search
            match = search(folded)
            while match:
                end = folded.find(b"\n", match.start())
                spans.add((folded.rfind(b"\n", 0, match.start()) + 1, end))
                match = search(folded, end)
        return sorted(spans)

    def get_text(self, start: int, end: int) -> str:
        return normalize_text(_decode_line(_truncate_line(self.data[start:end])))

    def get_excerpt(self, start: int, end: int) -> Excerpt:
        number = self.first_number + self.data.count(b"\n", 0, start)
        above = (self.before + self.data[:start])[-CONTEXT_BYTES:]
        below = (self.data[end:] + self.after)[:CONTEXT_BYTES]
        preceding = _split_lines(above, number - above.count(b"\n"))
        if not preceding[-1][1]:
            preceding.pop()
        preceding = preceding[-CONTEXT_LINES:]
        following = _split_lines(below, number)[1 : CONTEXT_LINES + 1]
        context = [*preceding, (number, self.data[start:end]), *following]
        return [Line(number, _decode_line(_truncate_line(line))) for number, line in context], len(preceding)

    def get_tail(self) -> Excerpt:
        """Return the last lines, with the index just past them."""
        return self.get_excerpt(len(self.data), len(self.data))


def _read_line_blocks(stream: BinaryIO) -> Iterator[bytes]:
    partial_line = b""
    for block in iter(lambda: stream.read(CHUNK_BYTES), b""):
        # A carriage return at the very end may be the first half of CRLF.
        end = max(block.rfind(b"\n"), block.rfind(b"\r", 0, -1)) + 1
        if end:
            yield partial_line + block[:end]
            partial_line = block[end:]
        else:
            partial_line = _truncate_line(partial_line + block)
    if partial_line:
        yield partial_line + b"\n"


def read_chunks(stream: BinaryIO) -> Iterator[Chunk]:
    """Yield at least one chunk, even if `stream` is empty."""
    blocks = _read_line_blocks(stream)
    before, data, number = b"", next(blocks, b""), 1
    for after in blocks:
        yield Chunk(before, data, after, number)
        before, data, number = (before + data)[-CONTEXT_BYTES:], after, number + data.count(b"\n")
    yield Chunk(before, data, b"", number)
