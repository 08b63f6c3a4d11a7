"""Distinguishes a package's required binaries from its optional plug-ins.

Working wheels contain plug-ins whose libraries are absent, such as a TBB back end or a TensorRT provider.
"""

import ast
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from posixpath import basename

from .elf import Binary
from .gpu import uses_cuda

_MAX_MODULES = 3000


def find_required_binaries(
    binaries: list[Binary], imported: list[Binary], roots: list[Binary]
) -> set[Binary]:
    """Return the `imported` extension modules, the main library, `roots`, and all that they link."""
    extensions = [binary for binary in binaries if binary.is_extension]
    pending = [*imported, *roots]
    if extensions and not imported:
        # The import is conditional, to explain a failure or to select a build.
        pending.append(max(extensions, key=lambda binary: binary.size))
    # A CUDA plug-in is often far larger than a package that also runs without it.
    candidates = [b for b in binaries if b.is_extension or not (extensions and uses_cuda(b))]
    main_binary = max(candidates, key=lambda binary: binary.size, default=None)
    if main_binary and not main_binary.is_extension:
        pending.append(main_binary)
    # Of several builds of one module, such as one for each MPI, any may be the one that is used.
    builds = Counter(binary.module for binary in extensions)
    pending = [binary for binary in pending if builds[binary.module] < 2]
    by_name = defaultdict(list)
    for binary in binaries:
        for name in {basename(binary.path), binary.soname}:
            by_name[name].append(binary)
    required = set()
    while pending:
        binary = pending.pop()
        if binary not in required:
            required.add(binary)
            pending += [*by_name[name] for name in binary.needed]
    return required


def find_imported_extensions(
    binaries: list[Binary], names: list[str], read: Callable[[str], str]
) -> list[Binary]:
    """List the extension modules in `binaries` that the wheel's top-level packages always import."""
    sources = {_to_module_name(name[:-3]): name for name in names if name.endswith(".py")}
    pending = [name for name in sources if "." not in name and not re.fullmatch("tests?|examples?", name)]
    visited: set[str] = set()
    while pending and len(visited) < _MAX_MODULES:
        module = pending.pop()
        if module not in visited:
            visited.add(module)
            pending.append(module.rpartition(".")[0])
            if path := sources.get(module):
                package = module if path.endswith("/__init__.py") else module.rpartition(".")[0]
                pending += _list_unconditional_imports(read(path), package)
    return [b for b in binaries if b.is_extension and _to_module_name(b.module) in visited]


def _to_module_name(path: str) -> str:
    installed = re.sub(r"^[^/]+\.data/(purelib|platlib)/", "", path)
    return installed.removesuffix("/__init__").replace("/", ".")


def _list_unconditional_imports(source: str, package: str) -> Iterator[str]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            statements = ast.parse(source).body
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return
    while statements:
        statement = statements.pop()
        if isinstance(statement, ast.Try):
            if all(isinstance(handler.body[-1], ast.Raise) for handler in statement.handlers):
                statements += statement.body
        elif isinstance(statement, ast.Import):
            yield from (alias.name for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            parent = package.rsplit(".", statement.level - 1)[0] if statement.level else ""
            module = ".".join(filter(None, (parent, statement.module)))
            yield from (f"{module}.{alias.name}" for alias in statement.names)
