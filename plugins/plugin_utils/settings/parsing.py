"""Parsers that normalize user input. `Settings` adds the variable's name to their errors."""

import contextlib
import difflib
import ipaddress
import math
import posixpath
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from urllib.parse import quote, unquote

from packaging.version import InvalidVersion, Version

from ...module_utils.core.disks import GIB, MIB
from ..core.urls import normalize_url

_TRUE = ("true", "yes", "on", "y", "1")
_FALSE = ("false", "no", "off", "n", "0")
_UNIT_BYTES = {"k": 1024, "m": MIB, "g": GIB, "t": 1024 * GIB}
_LOSES_DIGITS = "arrived as a number, which loses digits (1.10 becomes 1.1)"
# Compiled here, before Ansible forks, and not again in every task of every host.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_INVALID_UTF8 = re.compile(r"[\udc80-\udcff]")
_COMMENT = re.compile(r"\s#")
_INI_COMMENT = re.compile(r"\s;")
_INTEGER = re.compile(r"[0-9]{1,12}")
_SIZE = re.compile(r"([0-9]{1,12}(?:\.[0-9]+)?)\s*([kmgt])(?:i?b|i)?")
_VERSION = re.compile(r"v?([0-9][a-z0-9]*([-.+][a-z0-9]+)*)")
_TOKEN_SEPARATOR = re.compile(r"[\s,\uff0c\u3001]+")
_WINDOWS_PATH = re.compile(r"[A-Za-z]:[\\/]")
_URL = re.compile(r"(?i)(https?|file)://.+")
_PROXY = re.compile(r"(?ai)(?:([a-z0-9]+)://)?(?:(.*)@)?((?:[\w.-]+|\[[0-9a-f:]+\])(?::([0-9]{1,5}))?)/*")


class InvalidValueError(ValueError):
    def __init__(self, reason: str, remedy: str) -> None:
        super().__init__(reason, remedy)
        self.reason = reason
        self.remedy = remedy


def parse_text(value: object) -> str:
    if isinstance(value, Mapping | list | tuple):
        raise InvalidValueError("is a list or a dictionary", "Give one value.")
    # join returns a plain string, free of Ansible's tags.
    cleaned = "".join(str(value)).strip()
    if _CONTROL.search(cleaned):
        raise InvalidValueError("contains a line break or another control character", "Write it on one line.")
    if _INVALID_UTF8.search(cleaned):
        raise InvalidValueError("is not in UTF-8", "Save its file as UTF-8.")
    # Under [group:vars] in an INI file, Ansible leaves a comment in the value.
    if _COMMENT.search(cleaned):
        raise InvalidValueError("ends in a comment", "Put the comment on a separate line.")
    return cleaned


def parse_list_item(value: object) -> str:
    """Reject a `value` that YAML has converted, such as an unquoted 1.10 or `no`."""
    if isinstance(value, bool | float):
        reason = f"has an item that was parsed as {value}"
        raise InvalidValueError(reason, "Put every item of the list in quotes.")
    return parse_text(value)


def parse_boolean(value: object) -> bool:
    token = parse_text(value).lower()
    if token not in _TRUE + _FALSE:
        raise InvalidValueError("is neither true nor false", "Set it to true or false.")
    return token in _TRUE


def create_integer_parser(minimum: int, maximum: int) -> Callable[[object], int]:
    def parse_integer(value: object) -> int:
        token = parse_text(value)
        if not _INTEGER.fullmatch(token) or not minimum <= int(token) <= maximum:
            remedy = f"Give a number from {minimum} to {maximum}."
            raise InvalidValueError("is out of range or not an integer", remedy)
        return int(token)

    return parse_integer


def parse_size(value: object) -> int:
    """Return `value` in bytes. G, GB and GiB all mean 1024 cubed, as they do for RAM."""
    token = parse_text(value).lower()
    if token in ("0", "none", "off", "no", "false"):
        return 0
    if not (match := _SIZE.fullmatch(token)):
        raise InvalidValueError("is not a size with a unit", "Write it like 512M or 8G, or 0 for none.")
    return math.ceil(float(match[1]) * _UNIT_BYTES[match[2]])


def parse_version(value: object) -> str:
    if isinstance(value, float):
        # Ansible strips the quotes from a value on an INI file's host line.
        raise InvalidValueError(
            _LOSES_DIGITS, "Put the version in quotes, or in an INI file write it like v1.10."
        )
    if match := _VERSION.fullmatch(parse_text(value).lower()):
        with contextlib.suppress(InvalidVersion):
            Version(match[1])
            return match[1]
    raise InvalidValueError("is not a version", 'Write it like "1.16.3".')


def strip_brackets(raw: str) -> str:
    """`-e name=[a,b]` and INI files pass a list as a string, with its brackets."""
    return raw[1:-1] if raw.startswith("[") and raw.endswith("]") else raw


def parse_tokens(value: object) -> list[str]:
    """Split `value`, a list or a string, into unique tokens at commas and whitespace."""
    items = value if isinstance(value, list | tuple) else [value or None]
    joined = " ".join(
        parse_list_item(" ".join(item.split()) if isinstance(item, str) else item)
        for item in items
        if item is not None
    )
    tokens = (token.strip("'\"") for token in _TOKEN_SEPARATOR.split(strip_brackets(joined)))
    return list(dict.fromkeys(filter(None, tokens)))


def create_names_parser(
    pattern: str, description: str, lowercase: bool = False
) -> Callable[[object], list[str]]:
    regex = re.compile(pattern)

    def parse_names(value: object) -> list[str]:
        tokens = [token.lower() if lowercase else token for token in parse_tokens(value)]
        for token in tokens:
            if not regex.fullmatch(token):
                reason = f"contains {token!r}, which is not {description}"
                raise InvalidValueError(reason, "Correct or remove it.")
        return tokens

    return parse_names


parse_module_names = create_names_parser(r"[A-Za-z_]\w*", "a Python module's name")


def create_choice_parser(*choices: str) -> Callable[[object], str]:
    return lambda value: parse_choice(parse_text(value), choices, "is not a valid choice")


def parse_choice(token: str, choices: Iterable[str], reason: str) -> str:
    normalized, choices = token.lower().replace("-", "_"), list(choices)
    if normalized in choices:
        return normalized
    matches = difflib.get_close_matches(normalized, choices, n=1)
    suggestion = f"Did you mean {matches[0]}? " if matches else ""
    raise InvalidValueError(reason, f"{suggestion}The choices are: {', '.join(choices)}.")


def _parse_path_text(value: object) -> str:
    path = parse_text(value)
    if _INI_COMMENT.search(path):
        raise InvalidValueError("ends in a comment", "Put the comment on a separate line.")
    return path


def parse_controller_path(value: object) -> Path:
    """Return `value` as an absolute path, relative to the working directory."""
    return parse_user_path(value).absolute()


def parse_user_path(value: object) -> Path:
    path = _parse_path_text(value)
    if _WINDOWS_PATH.match(path):
        raise InvalidValueError("is a Windows path", "Under WSL, write C:\\lab as /mnt/c/lab.")
    try:
        return Path(path).expanduser()
    except RuntimeError:
        reason = "starts in the home of an unknown user"
        raise InvalidValueError(reason, "Start it with ~/ or with /.") from None


def parse_board_path(value: object) -> str:
    path = _parse_path_text(value)
    if not path.startswith("/") or path.endswith(("/", "/.")) or ".." in path.split("/"):
        reason = "is not the full path of a file on the board"
        raise InvalidValueError(reason, "Start it with / and end it with a name.")
    return "/" + posixpath.normpath(path).lstrip("/")


def parse_sha256(value: object) -> str:
    checksum = parse_text(value).lower().removeprefix("sha256:").strip()
    if not re.fullmatch(r"[0-9a-f]{64}", checksum):
        raise InvalidValueError("is not a SHA-256 checksum", "Give the 64 digits that sha256sum prints.")
    return checksum


def parse_git_ref(value: object) -> str:
    if isinstance(value, int | float):
        raise InvalidValueError(
            _LOSES_DIGITS, """Put it in quotes, and on an INI file's host line in two: "'1.10'"."""
        )
    if not re.fullmatch(r"\w[\w./+-]*", parse_text(value)):
        raise InvalidValueError("is not a tag, a branch or a commit", "Write it like v1.16.3.")
    return parse_text(value)


def parse_mirrors(value: object) -> dict[str, str]:
    """Parse a mapping from URL prefixes to their replacements."""
    if not isinstance(value, Mapping):
        remedy = "Map URL prefixes to their mirrors; with -e, write it as JSON."
        raise InvalidValueError("is not a dictionary", remedy)
    return {parse_text(upstream): parse_url(mirror) for upstream, mirror in value.items()}


def parse_url(value: object) -> str:
    address = parse_text(value)
    if not _URL.fullmatch(address):
        raise InvalidValueError("is not a URL", "Start it with https://, http:// or file://.")
    if not (url := normalize_url(address)):
        remedy = (
            "Check the host and the port. In a password or a path, write @ as %40; in a password, / as %2F."
        )
        raise InvalidValueError("has an invalid or ambiguous host", remedy)
    if len(url.split()) > 1:
        raise InvalidValueError("contains a space", "Write a space in a URL as %20.")
    return url


def parse_location(value: object) -> str:
    """Parse an HTTP URL, or another kind of location such as a path, a git address or a channel's name."""
    location = parse_text(value)
    return parse_url(location) if location.lower().startswith(("http://", "https://")) else location


def _is_host(name: str) -> bool:
    """A host name's last label is never a number, so 3128 and 10.0.1 are neither names nor addresses."""
    with contextlib.suppress(ValueError):
        return bool(ipaddress.ip_address(name.strip("[]")))
    return bool(re.fullmatch(r"([\w-]+\.)*(?!\d+\.?$)[\w-]+\.?", name))


def parse_proxy_url(value: object) -> str | None:
    """Return http://[user:password@]host[:port] with percent-encoded credentials, or None for no proxy."""
    raw = parse_text(value)
    if raw.lower() in ("", "none", "null", *_FALSE):
        return None
    if raw.lower() not in _TRUE and (match := _PROXY.fullmatch(raw)):
        scheme, credentials, address, port = match.groups("")
        is_valid = _is_host(address.removesuffix(f":{port}")) and 0 < int(port or 1) <= 65535
        if is_valid and scheme.lower() in ("", "http", "https"):
            credentials = ":".join(quote(unquote(part), safe="") for part in credentials.split(":", 1))
            return f"{scheme.lower() or 'http'}://{credentials + '@' if credentials else ''}{address}"
    remedy = "Write it like http://user:password@proxy.lab:3128."
    raise InvalidValueError("is not an HTTP proxy's address", remedy)


URL_PARSERS = (parse_url, parse_location, parse_mirrors, parse_proxy_url)
