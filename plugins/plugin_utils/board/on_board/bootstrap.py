"""The start of a program that arrives on standard input.

A board that the collection manages caches the program's modules and their bytecode in memory, until its next boot.
"""

import atexit
import contextlib
import gc
import importlib.machinery
import json
import marshal
import os
import sys
from types import ModuleType
from typing import Any, Dict, Optional, Tuple

STARTED, CODE_CACHED, CODE_MISSING = "edgelab-python-started", "edgelab-code-cached", "edgelab-code-missing"
# Every Python from 3.4 reads this version, and a board may have two.
_MARSHAL_VERSION = 4

Sources = Dict[str, str]
# Marshalled code by Python version and module name.
Bytecode = Dict[Tuple[str, str], bytes]


class Importer:
    """Compiles only the modules that are imported. Each directory is a package with no code."""

    def __init__(self, sources: Sources, bytecode: Bytecode) -> None:
        self._sources, self.bytecode = sources, dict(bytecode)
        self._packages = {
            name.rsplit(".", depth)[0] for name in sources for depth in range(1, name.count(".") + 1)
        }

    def find_spec(self, name: str, *_: Any) -> Optional[importlib.machinery.ModuleSpec]:
        is_package = name in self._packages
        if is_package or name in self._sources:
            return importlib.machinery.ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]
        return None

    def create_module(self, _: Any) -> None:
        return None

    def get_source(self, name: str) -> str:
        return self._sources.get(name, "")

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        key = (sys.version, name)
        if key not in self.bytecode:
            self.bytecode[key] = marshal.dumps(compile(self.get_source(name), name, "exec"))
        exec(marshal.loads(self.bytecode[key]), vars(module))


def load_cache(path: str, digest: str) -> Tuple[Sources, Bytecode]:
    """Return what `path` caches for the program `digest`, which may be nothing."""
    with contextlib.suppress(OSError, EOFError, TypeError, ValueError), open(path, "rb") as stream:
        cached_digest, sources, bytecode = marshal.loads(stream.read())
        if cached_digest == digest:
            return sources, bytecode
    return {}, {}


def save_cache(path: str, content: Tuple[str, Sources, Bytecode]) -> None:
    temporary_path = f"{path}.{os.getpid()}"
    try:
        with open(os.open(temporary_path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as stream:
            marshal.dump(content, stream, _MARSHAL_VERSION)
        os.replace(temporary_path, path)
    except OSError:
        os.unlink(temporary_path)
        raise


def skip_teardown() -> None:
    """Exit without freeing every object, which takes a tenth of a short call."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)


def run_request(digest: str, sources: Sources, cache_path: str, state_directory: str, request: bytes) -> None:
    """Run `request`. Empty `sources` must be in the cache, which exists only while `state_directory` does."""
    # Registered first, so that it runs after the handlers that delete temporary directories.
    atexit.register(skip_teardown)
    # Modules and manifests are many objects without cycles, which the default threshold would scan repeatedly.
    gc.set_threshold(200_000)
    cached_sources, bytecode = load_cache(cache_path, digest)
    sources = sources or cached_sources
    if not sources:
        print(CODE_MISSING)
        return
    importer = Importer(sources, bytecode)
    sys.meta_path.insert(0, importer)
    dispatch = importlib.import_module("edgelab.operations.dispatch")
    print(STARTED, flush=True)
    dispatch.handle_request(json.loads(request))
    # Without root or without space, the controller sends the sources with each request.
    with contextlib.suppress(OSError):
        if not os.path.isdir(state_directory):
            os.unlink(cache_path)
            return
        if importer.bytecode != bytecode:
            save_cache(cache_path, (digest, sources, importer.bytecode))
        print(CODE_CACHED)
