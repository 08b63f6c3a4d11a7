"""Reads public keys from a value that is either the keys or a file on the controller."""

import json
from collections.abc import Callable
from pathlib import Path

from ....module_utils.core.errors import ProvisioningError
from ...core.key_text import KeyTextError, has_key_text, parse_key_text
from ..parsing import InvalidValueError

MAX_FILE_BYTES = 16 * 1024**2


def decode_text(content: bytes) -> str:
    """Decode UTF-8, or the UTF-16 that Windows writes. Other bytes become U+FFFD."""
    return content.decode(json.detect_encoding(content), "replace")


def read_limited_bytes(path: Path) -> bytes:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ProvisioningError(
            f"{path} is larger than {MAX_FILE_BYTES // 1024**2} MB.", "Name the right file."
        )
    return path.read_bytes()


def read_keys(label: str, value: str, find_file: Callable[[str], Path]) -> list[str]:
    """`label` starts each error message. `find_file` raises InvalidValueError or OSError if there is none."""
    text, path = value.strip(), None
    if text and not has_key_text(text):
        try:
            path = find_file(text)
            text = decode_text(read_limited_bytes(path))
        except InvalidValueError, OSError:
            # Other text is not quoted, since it may be a password in the wrong column.
            is_key_path = text.endswith(".pub")
            raise ProvisioningError(
                f"{label} names {text}, which is not a file on the controller."
                if is_key_path
                else f"{label} is neither a public key nor one file on the controller.",
                "Specify the line of a .pub file, or that file's path.",
            ) from None
    try:
        return parse_key_text(text)
    except KeyTextError as error:
        location = f" names {path}, which at line {error.line_number}" if path else ""
        raise ProvisioningError(f"{label}{location} {error.reason}.", error.remedy) from None
