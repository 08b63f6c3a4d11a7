"""Atomic writes on the controller."""

import json
import os
import threading
from pathlib import Path


def write_atomically(path: Path, content: bytes, durable: bool = False) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{path.name}.{threading.get_native_id()}")
    try:
        with temporary_path.open("wb") as stream:
            stream.write(content)
            if durable:
                stream.flush()
                os.fsync(stream.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_json(path: Path, value: object, durable: bool = False) -> None:
    write_atomically(path, json.dumps(value).encode(), durable)
