"""Parsers for custom build options."""

import re
import shlex
from collections.abc import Iterable, Mapping

import yaml

from ...module_utils.core.errors import ProvisioningError
from ..settings import parsing
from ..settings.parsing import InvalidValueError

parse_debian_packages = parsing.create_names_parser(r"[a-z0-9][a-z0-9+.-]+", "a package")


def parse_arguments(value: object) -> list[str]:
    """Parse `value`: a list of tokens, or one string that is split by shell rules."""
    value = _decode_collection(value)
    if isinstance(value, list | tuple):
        return [*_split_list_item(parsing.parse_list_item(item)) for item in value]
    return _split_tokens(" ".join(value.splitlines()) if isinstance(value, str) else value)


def parse_definitions(value: object) -> dict[str, str]:
    """Parse `value`: a dictionary, or NAME=value tokens with or without cmake's -D."""
    value = _decode_collection(value)
    if isinstance(value, Mapping):
        pairs = list(value.items())
    else:
        tokens = map(parsing.parse_text, value) if isinstance(value, list | tuple) else parse_arguments(value)
        pairs = [_parse_assignment(token) for token in tokens]
    return {_parse_name(name): _format_value(name, setting) for name, setting in pairs}


def reject_reserved(variable: str, names: Iterable[str], reserved: Mapping[str, str | None]) -> None:
    """Raise if one of `names` is in `reserved`, which maps an option to the variable that replaces it."""
    for name in names:
        if name in reserved:
            remedy = f"Remove it, and use {reserved[name]}." if reserved[name] else "Remove it."
            raise ProvisioningError(f"{variable} contains {name}, which is reserved for the role.", remedy)


def _decode_collection(value: object) -> object:
    """Decode `value` if it is a list or a dictionary in a string, as from `-e name=[a,b]` or an INI file."""
    if not isinstance(value, str) or not value.lstrip().startswith(("[", "{")):
        return value
    try:
        return yaml.safe_load("".join(value))
    except yaml.YAMLError:
        remedy = "Check its brackets and quotes."
        raise InvalidValueError("is neither a list nor a dictionary", remedy) from None


def _split_list_item(item: str) -> list[str]:
    # An item can contain both an option and its value.
    return _split_tokens(item) if re.match(r"--[\w-]+ ", item) else [item]


def _split_tokens(value: object) -> list[str]:
    try:
        return shlex.split(parsing.parse_text(value))
    except ValueError:
        raise InvalidValueError("has a quote that is never closed", "Close it.") from None


def _parse_assignment(token: str) -> tuple[str, str]:
    name, equals, setting = token.partition("=")
    if not equals:
        raise InvalidValueError(f"contains {token!r}, which has no value", "Write it like NAME=value.")
    return name, setting


def _parse_name(raw_name: object) -> str:
    name = parsing.parse_text(raw_name).removeprefix("-D")
    if not re.fullmatch(r"[A-Za-z_][\w.-]*(:[A-Z]+)?", name, re.ASCII):
        raise InvalidValueError(f"contains {name!r}, an invalid variable name", "Write it like NAME=value.")
    return name


def _format_value(name: object, setting: object) -> str:
    # YAML reads a bare ON or OFF as a boolean.
    if isinstance(setting, bool):
        return "ON" if setting else "OFF"
    if isinstance(setting, float):
        reason = f"gives {name} a number that may have lost digits (1.10 becomes 1.1)"
        raise InvalidValueError(reason, "Put it in quotes.")
    return "" if setting is None else parsing.parse_text(setting)
