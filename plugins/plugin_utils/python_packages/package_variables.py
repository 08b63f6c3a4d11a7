"""Turns python_env_packages and python_env_extra_packages into the lines that requirements.py describes."""

import json
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TypedDict
from urllib.parse import parse_qs, unquote, urlsplit
from urllib.request import url2pathname

from packaging.requirements import Requirement
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from ...module_utils.core.commands import get_output_tail
from ..core.redaction import register_urls, strip_secrets
from ..settings import parsing
from ..settings.parsing import InvalidValueError
from ..settings.settings import Settings
from ..state.run import compute_once_per_run
from ..store.store import compute_file_sha256
from .requirements import ARCHIVE_SUFFIXES, OVERRIDE, UNNAMED, is_file_name

VARIABLE, EXTRA_VARIABLE = "python_env_packages", "python_env_extra_packages"
# A comma separates two requirements, unless it is in extras, in a specifier or in a marker's string.
_COMMA = re.compile(r"""[,\uff0c](?![^\[]*\]|\s*[<>=!~])(?=(?:[^'"]|'[^']*'|"[^"]*")*$)""")
_SPACE_BEFORE_NAME = re.compile(r"(?<=[\w\]*])\s+(?=[A-Za-z])(?![^\[]*\])")
_COMMENT = re.compile(r"(^|\s)#.*")
_QUOTED = re.compile(r"""^(['"])(.*)\1$""")
_PIP_COMMAND = re.compile(r"^(sudo +)?(python[\d.]* +-m +)?pip[\d.]* +install +")
# An optional name, a path or URL, and optional extras and marker.
_LOCATION = re.compile(r"(?:([\w.-]+)\s*(\[[^\]]*\])?\s*@\s*)?(.+?)(\[[\w\s,.-]*\])?\s*(;.*)?")
_URL = re.compile(r"(?i)[a-z+]+://")
_SUPPORTED_URL = re.compile(r"(?i)(https?|git\+(https?|ssh|file|git))://\S+")


class _ParsedLine(TypedDict):
    """A line as pip_parser.py prints it."""

    requirement: str | None
    is_constraint: bool
    # Empty for a line of a variable.
    path: str
    number: int
    hashes: dict[str, list[str]]
    options: dict[str, list[str]]


def read_package_lines(settings: Settings) -> dict[str, list[str] | None]:
    """Return the lines of both variables, with any credentials. An unset variable has None."""
    parse = partial(parse_package_lines, settings=settings)
    names = (VARIABLE, EXTRA_VARIABLE)
    return {
        name: (settings.get_optional(name, parse) or []) if settings.is_set(name) else None for name in names
    }


def select_packages(settings: Settings, installed: Sequence[str] = ()) -> list[str] | None:
    """Return the lines for a board's record, or None if both variables are unset. An unset one keeps `installed`."""
    lines = read_package_lines(settings)
    packages, extra_packages = lines[VARIABLE], lines[EXTRA_VARIABLE]
    if packages is None and extra_packages is None:
        return None
    overrides = [line for line in installed if line.startswith(OVERRIDE)]
    if packages is None:
        packages = [line for line in installed if line not in overrides]
    if extra_packages is not None:
        overrides = [f"{OVERRIDE} {line}" for line in extra_packages]
    return [strip_secrets(line) for line in packages + overrides]


def parse_package_lines(value: object, settings: Settings) -> list[str]:
    if isinstance(value, str):
        value = parsing.strip_brackets(value.strip())
    items = value if isinstance(value, list | tuple) else [value]
    if not all(item is None or isinstance(item, str) for item in items):
        raise InvalidValueError(
            "contains an invalid requirement", "Write a list like [pillow>=8], or [] for none."
        )
    texts = [_COMMENT.sub("", line) for item in filter(None, items) for line in str(item).splitlines()]
    parts = [_QUOTED.sub(r"\2", parsing.parse_text(part)) for text in texts for part in _COMMA.split(text)]
    return list(dict.fromkeys([*_parse_item(_PIP_COMMAND.sub("", part), settings) for part in parts if part]))


def parse_index_requirements(value: object, settings: Settings) -> list[str]:
    """Like `parse_package_lines`, for a variable that takes no option, file or URL."""
    lines = parse_package_lines(value, settings)
    if any(re.search(r"(^|\s)-|@", line) for line in lines):
        raise InvalidValueError("names an option, a package's file or a URL", "Name packages on an index.")
    return lines


def _parse_item(text: str, settings: Settings) -> list[str]:
    if re.search(r"(^|\s)-", text):
        return _format_lines("line", text, settings)
    if not _is_location(text):
        names = [text] if ";" in text else _SPACE_BEFORE_NAME.split(text)
        return [_format_requirement(name, None, settings) for name in names]
    if "@" in text or _URL.match(text) or any(suffix in text.lower() for suffix in ARCHIVE_SUFFIXES):
        return [_format_requirement(text, None, settings)]
    return _format_lines("--requirement", str(_find_file(text, None, settings)), settings)


def _is_location(text: str) -> bool:
    target = text.partition(";")[0].strip()
    return bool(re.search(r"[/\\@]|^[.~]", target)) or is_file_name(target.partition("[")[0])


def _format_lines(kind: str, text: str, settings: Settings) -> list[str]:
    def run_parser() -> list[_ParsedLine] | str:
        command = [sys.executable, "-P", str(Path(__file__).with_name("pip_parser.py"))]
        result = subprocess.run(command, input=json.dumps([kind, text]), capture_output=True, text=True)
        if result.returncode:
            return f"pip's parser failed with {get_output_tail(result.stderr)}"
        return json.loads(result.stdout)

    # Every task of every board reads the variable.
    parsed = compute_once_per_run(["requirements", kind, text], run_parser)
    if isinstance(parsed, str):
        raise InvalidValueError(f"cannot be read as pip's requirements: {parsed}", "Correct it.")
    lines: list[str] = []
    for line in parsed:
        try:
            lines += _format_line(line, settings)
        except InvalidValueError as error:
            position = f", in line {line['number']} of {line['path']}" if line["path"] else ""
            raise InvalidValueError(error.reason + position, error.remedy) from None
    return lines


def _format_line(line: _ParsedLine, settings: Settings) -> Iterator[str]:
    source_file = Path(line["path"]) if line["path"] else None
    if line["requirement"]:
        if line["hashes"] and "sha256" not in line["hashes"]:
            raise InvalidValueError("has a --hash that is not SHA-256", "Give its sha256 checksum.")
        tokens = [_format_requirement(line["requirement"], source_file, settings)]
        tokens += [f"--hash={checksum.lower()}" for checksum in sorted(line["hashes"].get("sha256", []))]
        yield " ".join(["--constraint", *tokens] if line["is_constraint"] else tokens)
    for option, value in [
        *[(option, value) for value in values] for option, values in line["options"].items()
    ]:
        if option == "--config-settings":
            raise InvalidValueError(f"uses {option}", "Build that wheel yourself, and name its path.")
        if option in ("--requirement", "--constraint"):
            yield from _format_lines(option, str(_find_file(value, source_file, settings)), settings)
        elif option in ("--index-url", "--extra-index-url", "--find-links"):
            register_urls(value)
            url = value if _URL.match(value) else _find_path(value, source_file, settings).as_uri()
            yield f"{option} {parsing.parse_url(url)}"
        else:
            yield f"{option} {value}"


def _format_requirement(text: str, source_file: Path | None, settings: Settings) -> str:
    """Return `text` as a PEP 508 requirement. A file becomes a URL with its checksum."""
    try:
        if not (_is_location(text) and (match := _LOCATION.fullmatch(text))):
            return str(Requirement(text))
        name, extras, location, trailing_extras, marker = match.groups("")
        url = _convert_to_url(location, source_file, settings)
        guessed_name = _guess_project(url)
        return str(Requirement(f"{name or guessed_name}{extras or trailing_extras} @ {url} {marker}"))
    except InvalidValueError:
        raise
    except ValueError:
        reason = f"contains the invalid requirement {text!r}"
        raise InvalidValueError(reason, "Write it like pillow>=8.") from None


def _convert_to_url(location: str, source_file: Path | None, settings: Settings) -> str:
    if _SUPPORTED_URL.fullmatch(location):
        # An unescaped / or # in a password leaves an invalid port, for which urlsplit raises ValueError.
        parts = urlsplit(location)
        has_host = re.fullmatch(r"[\w.:-]+", parts.hostname or "")
        if parts.port == 0 or not (has_host or parts.scheme == "git+file"):
            raise ValueError("The URL has no valid host.")
        if strip_secrets(location) != location:
            register_urls(location)
        if not location.startswith("git+") and not parts.path.lower().endswith(ARCHIVE_SUFFIXES):
            remedy = "Give the URL of a wheel or a source archive, or git+URL@COMMIT."
            raise InvalidValueError(f"names {location}, which is not a package's file", remedy)
        return location
    if location.lower().startswith("file:"):
        location = url2pathname(location, require_scheme=True)
    path = _find_file(location, source_file, settings)
    if not path.name.lower().endswith(ARCHIVE_SUFFIXES):
        remedy = "Include a requirements file with -r."
        raise InvalidValueError(f"names {location}, which is neither a wheel nor a source archive", remedy)
    return f"{path.as_uri()}#sha256={compute_file_sha256(path)}"


def _guess_project(url: str) -> str:
    parts = urlsplit(url)
    file_name = unquote(parts.path).rpartition("/")[2]
    if not file_name.endswith(".whl"):
        return parse_qs(parts.fragment).get("egg", [UNNAMED])[0]
    try:
        return parse_wheel_filename(file_name)[0]
    except InvalidWheelFilename:
        raise InvalidValueError(f"names {file_name}, an invalid wheel name", "Restore its name.") from None


def _find_file(location: str, source_file: Path | None, settings: Settings) -> Path:
    if _URL.match(location):
        remedy = "Download it and name its path. Of version control systems, only git is supported."
        raise InvalidValueError(f"names the unsupported address {location}", remedy)
    path = _find_path(location, source_file, settings)
    if not path.is_file():
        remedy = "Name its requirements file, the wheel that `pip wheel` makes of it, or git+URL@COMMIT."
        raise InvalidValueError(f"names the directory {path}", remedy)
    return path


def _find_path(location: str, source_file: Path | None, settings: Settings) -> Path:
    """Prefer a path beside `source_file`. Otherwise search where `parse_controller_file` does."""
    path = parsing.parse_user_path(location)
    if source_file and (source_file.parent / path).exists():
        return (source_file.parent / path).resolve()
    found = sorted({item.resolve() for item in settings.list_candidate_paths(path) if item.exists()})
    if len(found) != 1:
        problem = f"could mean {' or '.join(map(str, found))}" if found else "is not a file on the controller"
        raise InvalidValueError(f"names {location}, which {problem}", "Give its full path.")
    return found[0]
