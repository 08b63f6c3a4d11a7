"""Removes secrets from everything that is printed or stored. No other code masks them.

Every URL loses its credentials, query and fragment. A token in a path looks like any other segment, so a URL
that the admin configured is registered, and URLs on its host then lose as many path segments as it has.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from ansible import constants
from ansible.module_utils.secrets import register_secrets

from ...module_utils.core.records import compute_digest
from .urls import is_file_name, split_location

MASK = "***"
# These help to find a wrong address, and are nobody's token.
_PUBLIC_SEGMENTS = frozenset(
    ["", "conda-forge", "debian", "debian-security", "pypi", "simple", "ubuntu", "ubuntu-ports"]
)
# Their paths name public projects, and they take credentials only outside the path.
_PUBLIC_HOST = re.compile(
    r"(?i)(?:[\w-]+\.)*(?:bitbucket\.org|gitee\.com|github\.com|gitlab\.com|jetson-ai-lab\.io|nvidia\.com"
    r"|piwheels\.org|pypi\.org|pythonhosted\.org|pytorch\.org)"
)
_HTTP_URL = re.compile(r"(?i)((git\+)?https?://)(?:[^/?#\s]*@)?([^/?#\s]*)([^?#\s]*)(?:\?[^#\s]*)?")
# The second group is the punctuation of the surrounding sentence.
_LOCATION = re.compile(r"(?i)(?<!file)://((?:(?!https?://)\S)*?)([.,:;'\")>]{0,3})(?=https?://|\s|$)")
_MASKED_SEGMENT = re.compile(r"\*{3}[0-9a-f]{8}")
_DEFAULT_PORT = re.compile(r":(?:80|443)$")
_PATH = re.compile(r"([^?#]*)([?#]?)")
# A word that is distinctive enough to mask outside its URL too, as in the names of apt's lists.
_TOKEN = re.compile(r"(?<![\w.-])(?=[\w-]*\d)[\w-]{16,}+(?!\.)")


class _Secrets(NamedTuple):
    # By host, the number of leading path segments to mask.
    segment_counts: dict[str, int]
    tokens: list[str]

    def redact_urls(self, text: str) -> str:
        return _LOCATION.sub(self._redact_location, text) if "://" in text else text

    def redact_text(self, text: str) -> str:
        text = self.redact_urls(text)
        for token in self.tokens:
            text = text.replace(token, MASK)
        return text

    def _redact_location(self, match: re.Match[str]) -> str:
        if not (parts := split_location(match[1])):
            return f"://{MASK}{match[2]}"
        path, delimiter = _PATH.findall(parts.suffix)[0]
        segments = path.split("/")
        count = min(self.segment_counts.get(_normalize_host(parts.host), 0), _count_directories(path))
        segments[1 : count + 1] = [
            name if name in _PUBLIC_SEGMENTS else MASK for name in segments[1 : count + 1]
        ]
        suffix = "/".join(segments) + (delimiter and delimiter + MASK)
        return f"://{parts._replace(userinfo=parts.userinfo and MASK, suffix=suffix).format()}{match[2]}"


def register_urls(value: object) -> None:
    """Treat the URLs in `value`, a variable's value, as secret for the rest of the run."""
    for location in _iterate_locations(value):
        if not (parts := split_location(location)):
            continue
        path = _PATH.findall(parts.suffix)[0][0]
        count = _count_directories(path)
        if _PUBLIC_SEGMENTS.issuperset(path.split("/")[: count + 1]):
            # Lock files must keep the usable addresses of a mirror such as /simple.
            count = 0
        tokens = _TOKEN.findall(unquote(f"{parts.userinfo} {parts.suffix.partition('#')[0]}"))
        line = json.dumps([_normalize_host(parts.host), count, tokens]) + "\n"
        if line not in _read_registry():
            _get_registry_path().parent.mkdir(exist_ok=True)
            with _get_registry_path().open("a") as registry:
                registry.write(line)
        # Ansible masks these literally in its own output, which with -vvv includes a board's raw response.
        directories = path.split("/")[: count + 1]
        literals = [*tokens, parts.userinfo and parts.userinfo + "@", parts.suffix.removeprefix(path)]
        if not _PUBLIC_SEGMENTS.issuperset(directories):
            literals.append(parts.host + "/".join(directories))
        register_secrets(literal for literal in literals if len(literal) > 4)


def redact_text(text: str) -> str:
    return _load_secrets().redact_text(text)


def redact_values(value: Any) -> Any:
    """Redact every string in `value`, which is for people to read."""
    return map_strings(_load_secrets().redact_text, value)


def redact_urls(value: Any) -> Any:
    """Redact only the URLs in `value`, which programs read back: a token may also be a commit id."""
    return map_strings(_load_secrets().redact_urls, value)


def strip_secrets(text: str) -> str:
    """Return `text` for a record or a lock file, whose HTTP URLs must still differ from each other.

    They lose their credentials and query. Outside the public hosts, a digest replaces each directory.
    """

    def mask_segment(name: str) -> str:
        is_kept = name in _PUBLIC_SEGMENTS or _MASKED_SEGMENT.fullmatch(name)
        return name if is_kept else MASK + compute_digest(name)[:8]

    def strip_url(match: re.Match[str]) -> str:
        scheme, is_git, host, path = match.groups()
        path, *ref = path.rsplit("@", 1) if is_git else [path]
        segments, count = path.split("/"), 0 if _PUBLIC_HOST.fullmatch(host) else _count_directories(path)
        segments[1 : count + 1] = map(mask_segment, segments[1 : count + 1])
        return "@".join([scheme + host + "/".join(segments), *ref])

    return _HTTP_URL.sub(strip_url, text)


def map_strings(convert: Callable[[str], str], value: Any) -> Any:
    if isinstance(value, dict):
        return {map_strings(convert, key): map_strings(convert, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_strings(convert, item) for item in value]
    return convert(value) if isinstance(value, str) else value


def _iterate_locations(value: object) -> Iterator[str]:
    if isinstance(value, str):
        if "://" in value:
            yield from (match[1] for match in _LOCATION.finditer(value))
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _iterate_locations(item)


def _count_directories(path: str) -> int:
    """Return the number of segments in `path`, without a file name at its end."""
    name = path.rpartition("/")[2]
    return max(0, path.count("/") - (not name or is_file_name(name)))


def _normalize_host(host: str) -> str:
    return _DEFAULT_PORT.sub("", host.lower())


def _get_registry_path() -> Path:
    """Each task is a process. Ansible creates its directory with mode 0700, and deletes it after the run."""
    return Path(constants.DEFAULT_LOCAL_TMP, "edgelab", "secrets")


def _read_registry() -> str:
    try:
        return _get_registry_path().read_text()
    except FileNotFoundError:
        return ""


def _load_secrets() -> _Secrets:
    return _parse_registry(_read_registry())


@cache
def _parse_registry(text: str) -> _Secrets:
    counts: dict[str, int] = {}
    tokens = set()
    # Another task may be writing the last line.
    for host, count, words in map(json.loads, text.split("\n")[:-1]):
        counts[host] = max(count, counts.get(host, 0))
        tokens.update(words)
    return _Secrets(counts, sorted(tokens, key=len, reverse=True))
