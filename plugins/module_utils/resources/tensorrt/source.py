"""Finds classes in C++ source and inserts text, preserving every other byte.

The compiler identifies the classes and checks the result, so this only has to match braces.
"""

import codecs
import re
from typing import Iterator, List, NamedTuple, Optional, Set

_NOT_CODE = re.compile(
    rb"""
      //(?:\\\r?\n|[^\r\n])*
    | /\*.*?\*/
    | \b(?:u8|[uUL])?R"(?P<delimiter>[^\s()\\]{0,16})\(.*?\)(?P=delimiter)"
    | "(?:\\\r\n|\\.|[^"\\\r\n])*"
    | \b\d[\w.]*(?:'\w[\w.]*)+    # 1'000 opens no character literal
    | '(?:\\.|[^'\\\r\n])+'
    """,
    re.VERBOSE | re.DOTALL,
)
_DIRECTIVE = re.compile(rb"(?:^|(?<=\r)|(?<=\A\xef\xbb\xbf))[ \t]*#(?:\\\r?\n|[^\r\n])*", re.MULTILINE)
_CONDITIONAL = re.compile(rb"\s*#\s*(?:if|el|endif)")
_BLANKS = bytes(byte if byte in b"\r\n" else ord(" ") for byte in range(256))


class ClassBody(NamedTuple):
    end: int  # the offset of the closing brace
    members: bytes  # the body's code, without the content of nested braces


def blank_non_code(text: bytes, compiled_lines: Optional[Set[int]] = None) -> bytes:
    """Return `text` with comments, literals and directives blanked, preserving offsets.

    With `compiled_lines`, also blank the #if branches that contain none of those lines.
    """
    code = _NOT_CODE.sub(lambda match: match.group().translate(_BLANKS), text)
    if compiled_lines is not None:
        branches: List[List[bytes]] = [[]]
        compiled_branches = set()
        for line_number, line in enumerate(code.splitlines(keepends=True), start=1):
            if _CONDITIONAL.match(line):
                branches.append([])
            branches[-1].append(line)
            if line_number in compiled_lines:
                compiled_branches.add(len(branches) - 1)
        code = b"".join(
            b"".join(lines).translate(None if index in compiled_branches else _BLANKS)
            for index, lines in enumerate(branches)
        )
    return _DIRECTIVE.sub(lambda match: match.group().translate(_BLANKS), code)


def _parse_body(source: bytes, start: int) -> Optional[ClassBody]:
    depth, members, position = 0, b"", start
    for brace in re.compile(rb"[{}]").finditer(source, start):
        if depth == 1:
            members += source[position : brace.end()]
        depth += 1 if brace.group() == b"{" else -1
        position = brace.end() if depth == 1 and not members else brace.start()
        if depth == 0:
            return ClassBody(brace.start(), members)
    return None


def iter_definitions(source: bytes, name: str) -> Iterator[ClassBody]:
    """Yield the body of each class `name` in `source`, which is the output of `blank_non_code`."""
    head = rb"\b(?:class|struct)\s[^;{}:<>,]*?\b%s\s*(?:final\s*)?(?::[^;{}]*)?\{" % re.escape(name.encode())
    for match in re.finditer(head, source):
        body = _parse_body(source, match.end() - 1)
        if body:
            yield body


def find_definition_at(source: bytes, name: str, line: int, column: int) -> Optional[ClassBody]:
    """Return the body of the class `name` at `line` and `column`, or None if a macro generates it."""
    lines = source.splitlines(keepends=True)
    start = sum(map(len, lines[: line - 1]))
    occurrences = re.finditer(rb"\b%s\b" % re.escape(name.encode()), b"".join(lines[line - 1 : line]))
    # Compilers count columns in bytes or in characters, so take the nearest occurrence.
    nearest = min(occurrences, key=lambda match: abs(match.start() - column), default=None)
    head = nearest and re.compile(rb"[^;{}()]*\{").match(source, start + nearest.end())
    return _parse_body(source, head.end() - 1) if head else None


def list_destructors(members: bytes, name: str) -> List[bytes]:
    """Return the declarations of the destructor of the class `name` in `members`, with their specifiers."""
    pattern = rb"(?<=[;{}:])[^;{}:]*~\s*%s\s*\([^;{}]*[;{]" % re.escape(name.encode())
    return re.findall(pattern, b";" + members)


def _detect_newline(text: bytes, offset: int) -> bytes:
    """Return the last line ending before `offset`, or else the first after it."""
    before = re.findall(rb"\r\n|\r|\n", text[:offset])[-1:]
    return (before or re.findall(rb"\r\n|\r|\n", text) or [b"\n"])[0]


def insert_protected_destructor(text: bytes, name: str, end: int) -> bytes:
    """Insert a protected, non-virtual destructor before the closing brace at `end`."""
    destructor = b"~%s() = default;" % name.encode()
    line_start = max(text.rfind(b"\n", 0, end), text.rfind(b"\r", 0, end)) + 1
    indent = text[line_start:end]
    if indent.strip() or text[:line_start].rstrip().endswith(b"\\"):
        return text[:end] + b" protected: " + destructor + b" " + text[end:]
    newline = _detect_newline(text, end)
    insertion = indent + b"protected:" + newline + indent + b"    " + destructor + newline
    return text[:line_start] + insertion + text[line_start:]


def insert_warning_pragmas(text: bytes) -> bytes:
    """Disable the warning in the header `text`, and restore it for the code that includes the header."""
    newline = _detect_newline(text, 0)
    start = len(codecs.BOM_UTF8) if text.startswith(codecs.BOM_UTF8) else 0
    opening = [b"#pragma GCC diagnostic push", b'#pragma GCC diagnostic ignored "-Wnon-virtual-dtor"', b""]
    closing = [b"", b"#pragma GCC diagnostic pop", b""]
    return text[:start] + newline.join(opening) + text[start:] + newline.join(closing)
