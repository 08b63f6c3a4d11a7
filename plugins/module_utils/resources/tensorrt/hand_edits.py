"""Detects edited headers whose vtables no longer match the library, without the originals.

A packaged header is compared with dpkg's checksum. Any other is searched for the edits that guides publish.
"""

import hashlib
import itertools
import re
from pathlib import Path
from typing import Iterator, List, Optional, Sequence, Tuple

from ...core.errors import ProvisioningError
from ...system.facts.nvidia import read_tensorrt_version
from .headers import Headers
from .packaged import format_restore_remedy, query_packaged_headers
from .source import blank_non_code, iter_definitions, list_destructors

# The classes that guides tell people to edit, and the first release in which NVIDIA may itself ship
# a virtual destructor for each.
_UPSTREAM_DESTRUCTOR_SINCE = {
    "IPluginFactory": (7,),
    "IDimensionExpr": (7,),
    "IOptimizationProfile": (7, 2),
    "IOutputAllocator": (8,),
}
_SAFE_CODE = re.compile(
    rb"\s*((public|protected|private)\s*:\s*)?(~\w+\s*\(\s*\)\s*(noexcept\s*)?(=\s*default\s*;|\{\s*\}\s*;?)\s*)?"
)
_PRAGMA = re.compile(rb"\s*#\s*pragma\s+GCC\s+(diagnostic|system_header)\b")
_MAX_INSERTION_LINES = 4
_MAX_CANDIDATE_COUNT = 10000


def reject_manual_edits(directory: Path, headers: Headers) -> None:
    version = read_tensorrt_version(str(directory))
    release = tuple(map(int, version.split("."))) if version else None
    packaged = query_packaged_headers(directory, headers)
    causes = {}
    for name, text in sorted(headers.items()):
        md5 = packaged[name].md5 if name in packaged else ""
        if md5 and hashlib.md5(text).hexdigest() == md5:
            continue
        # The Caffe and UFF parsers have a separate IPluginFactory.
        class_names = list(_find_published_edits(text, release)) if name.startswith("NvInfer") else []
        if class_names:
            causes[name] = (
                f"{directory / name} was edited by hand: the virtual destructor of {' and '.join(class_names)} "
                "shifts the vtable, so code compiled against it calls the wrong functions of the library."
            )
        elif md5 and not _has_only_safe_insertions(text, md5):
            causes[name] = (
                f"{directory / name} was edited by hand: it differs from the package {packaged[name].package} "
                "in a way that may shift a vtable."
            )
    if causes:
        raise ProvisioningError(
            " ".join(causes.values()),
            f"To restore the headers, {format_restore_remedy(directory, causes)} "
            "Then rebuild everything that was compiled against the edited ones.",
        )


def _find_published_edits(text: bytes, release: Optional[Tuple[int, ...]]) -> Iterator[str]:
    source = blank_non_code(text)
    for name, upstream_since in _UPSTREAM_DESTRUCTOR_SINCE.items():
        for body in iter_definitions(source, name):
            if not re.search(rb"\bvirtual\b", b" ".join(list_destructors(body.members, name))):
                continue
            # The guides end the body with a semicolon, and NVIDIA's IOutputAllocator says "= default".
            ending = rb"\{" if name == "IOutputAllocator" else rb"\{\s*\}\s*;"
            matches_guide = re.search(rb"~%s\s*\(\s*\)\s*%s" % (name.encode(), ending), body.members)
            if matches_guide or (release and release < upstream_since):
                yield name


def _has_only_safe_insertions(text: bytes, md5: str) -> bool:
    """Return whether removing lines that cannot affect a vtable from `text` restores the checksum `md5`."""
    lines = text.splitlines(keepends=True)
    candidates = _iter_safe_spans(lines, blank_non_code(text).splitlines())
    for spans in itertools.islice(candidates, _MAX_CANDIDATE_COUNT):
        remaining_lines = list(lines)
        for span in spans:
            remaining_lines[span.start : span.stop] = [b""] * len(span)
        if hashlib.md5(b"".join(remaining_lines)).hexdigest() == md5:
            return True
    return False


def _iter_safe_spans(lines: List[bytes], source: List[bytes]) -> Iterator[Sequence[range]]:
    """Yield candidates for the inserted `lines`: up to three fixes for the warning, or one comment."""
    is_safe = [
        bool(_PRAGMA.match(line) or (_SAFE_CODE.fullmatch(code) and _is_self_contained(line)))
        for line, code in zip(lines, source)
    ]
    spans = [
        range(start, start + length)
        for length in range(1, _MAX_INSERTION_LINES + 1)
        for start in range(len(lines) - length + 1)
        if all(is_safe[start : start + length])
    ]
    is_fix = [b"~" in code or _PRAGMA.match(line) for line, code in zip(lines, source)]
    fixes = [span for span in spans if any(is_fix[span.start : span.stop])]
    return itertools.chain(
        itertools.combinations(fixes, 1),
        itertools.combinations(fixes, 2),
        ([span] for span in spans if span.start == 0 or span.stop == len(lines)),
        ([span] for span in spans if len(span) == 1),
        itertools.combinations(fixes, 3),
    )


def _is_self_contained(line: bytes) -> bool:
    """Return False for a directive, an open comment or a continuation, which could disable other lines."""
    return not re.search(rb'^\s*[#"\d]|\\\s*$', line) and line.count(b"/*") == line.count(b"*/")
