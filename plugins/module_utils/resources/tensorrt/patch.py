"""Makes TensorRT's headers compile under -Werror=non-virtual-dtor, and verifies that no vtable changed."""

import re
import tempfile
from pathlib import Path
from typing import Dict, List, NamedTuple, Set, Tuple

from ...core.errors import ProvisioningError
from . import source
from .compiler import ClassAnalysis, CompileError, Compiler, HeaderCompiler
from .headers import Headers, generate_include_source
from .packaged import format_restore_remedy

_REPORT_REMEDY = (
    "Build with -Wno-error=non-virtual-dtor for now, and report this to the collection's maintainers."
)


class Patch(NamedTuple):
    headers: Headers
    classes: List[str]  # every class that warned
    silenced: List[str]  # headers with a class that cannot have a protected destructor


def patch_headers(directory: Path, originals: Headers, compiler: Compiler) -> Patch:
    """Patch `originals`, the headers that were read from `directory`."""
    with tempfile.TemporaryDirectory(prefix="edgelab-tensorrt-") as work_directory:
        header_compiler = HeaderCompiler(compiler, Path(work_directory), generate_include_source(originals))
        try:
            before = header_compiler.analyze_classes(originals)
        except CompileError as error:
            raise _create_compile_error(directory, originals, str(error)) from None
        if not before.warnings:
            return Patch(originals, [], [])
        try:
            headers = _insert_destructors(originals, before, header_compiler.get_compiled_lines())
            after = header_compiler.analyze_classes(headers)
            silenced = sorted({warning.header for warning in after.warnings} & set(headers))
            if silenced:
                headers.update({name: source.insert_warning_pragmas(headers[name]) for name in silenced})
                after = header_compiler.analyze_classes(headers)
        except CompileError as error:
            cause = f"The headers of {directory} do not compile once patched: {error}."
            raise ProvisioningError(cause, _REPORT_REMEDY) from None
    _validate_patch(directory, before, after)
    names = {_get_unqualified_name(warning.class_name) for warning in before.warnings if warning.class_name}
    return Patch(headers, sorted(names), silenced)


def _get_unqualified_name(class_name: str) -> str:
    """Return `class_name` without namespaces and template arguments."""
    replacement_count = 1
    while replacement_count:
        class_name, replacement_count = re.subn(r"(?<=\w)<[^<>]*>", "", class_name)
    return class_name.split("::")[-1]


def _insert_destructors(originals: Headers, analysis: ClassAnalysis, lines: Dict[str, Set[int]]) -> Headers:
    headers = dict(originals)
    for header in {warning.header for warning in analysis.warnings} & set(originals):
        text = originals[header]
        code = source.blank_non_code(text, lines[header])
        insertions: Set[Tuple[int, str]] = set()
        for warning in analysis.warnings:
            # A protected destructor would prevent users from instantiating a class that is not abstract.
            if warning.header != header or not analysis.is_abstract(warning.class_name):
                continue
            name = _get_unqualified_name(warning.class_name)
            body = source.find_definition_at(code, name, warning.line, warning.column)
            # A friend can call a protected destructor, so the warning would remain.
            if not body or re.search(rb"\bfriend\b", body.members):
                continue
            if not source.list_destructors(body.members, name):
                insertions.add((body.end, name))
        for end, name in sorted(insertions, reverse=True):
            text = source.insert_protected_destructor(text, name, end)
        headers[header] = text
    return headers


def _validate_patch(directory: Path, before: ClassAnalysis, after: ClassAnalysis) -> None:
    if not before.layouts:
        raise ProvisioningError("The compiler printed no class layouts to check the patch with.", "Use g++.")
    changes = "; ".join(sorted({title for title, _ in before.layouts.items() ^ after.layouts.items()}))
    if changes:
        cause = f"Patching the headers of {directory} would change: {changes}."
        raise ProvisioningError(cause, _REPORT_REMEDY)
    for header, line, _, _ in after.warnings:
        raise ProvisioningError(f"{header} still warns at line {line} once patched.", _REPORT_REMEDY)


def _create_compile_error(directory: Path, headers: Headers, error: str) -> ProvisioningError:
    cause = f"The TensorRT headers in {directory} do not compile, even unpatched: {error}."
    if re.search(r"fatal error: (cuda|driver_types|crt/)\S*: No such file", error):
        remedy = "They need CUDA's headers. Install the CUDA toolkit, which provides /usr/local/cuda/include."
        return ProvisioningError(cause, remedy)
    failed_header = error.split(":")[0]
    remedy = format_restore_remedy(directory, [failed_header] if failed_header in headers else headers)
    return ProvisioningError(cause, f"If they were edited or are incomplete, {remedy}")
