"""Runs g++ on a directory of headers, to get its -Wnon-virtual-dtor warnings and the class layouts."""

import os
import re
from pathlib import Path
from typing import Dict, List, NamedTuple, Sequence, Set

from ...core import paths
from ...core.commands import CommandResult, get_output_tail, try_run
from ...core.errors import ProvisioningError

CUDA_INCLUDE_DIRECTORY = paths.CUDA + "/include"
_WARNING = re.compile(r"^(.+?):(\d+):(\d+): warning: (.*) \[-Wnon-virtual-dtor\]$", re.MULTILINE)
_CLASS_NAME = re.compile(r"'(?:class|struct) (.*)' has virtual functions")
_LAYOUT = re.compile(
    r"^(Vtable for .*|Class .*)\n(?:.* entries\n((?:\d.*\n)+)|((?: +(?:base )?size=.*\n)+))", re.MULTILINE
)


class DestructorWarning(NamedTuple):
    header: str
    line: int
    column: int
    class_name: str  # qualified; empty if the warning is about a base class


class ClassAnalysis(NamedTuple):
    warnings: List[DestructorWarning]
    layouts: Dict[str, str]  # maps "Vtable for X" to its slots, and "Class X" to its size

    def is_abstract(self, class_name: str) -> bool:
        return "__cxa_pure_virtual" in self.layouts.get(f"Vtable for {class_name}", "")


class CompileError(Exception):
    """The headers do not compile; the argument is the compiler's first error."""


class Compiler:
    def __init__(self, program: str = "g++", include_dirs: Sequence[str] = (CUDA_INCLUDE_DIRECTORY,)) -> None:
        self.program = program
        self.include_dirs = include_dirs

    def run_compiler(self, include: Path, *arguments: str) -> CommandResult:
        command = [self.program, "-I", str(include), "-fno-diagnostics-show-caret", "-ftabstop=1"]
        for directory in self.include_dirs:
            command += ["-isystem", directory]
        return try_run([*command, *arguments], timeout=600, env={"LC_ALL": "C"})

    def get_dump_option(self) -> str:
        status, output = try_run([self.program, "-dumpversion"])
        major = re.match(r"\d+", output)
        if status != 0 or not major:
            cause = f"The C++ compiler does not run ({get_output_tail(output)})."
            raise ProvisioningError(cause, "Install it with `sudo apt-get install g++`.")
        return "-fdump-lang-class" if int(major.group()) >= 8 else "-fdump-class-hierarchy"


class HeaderCompiler:
    """Compiles a copy of the headers in `directory`, since g++ suppresses warnings in system directories."""

    def __init__(self, compiler: Compiler, directory: Path, source: str) -> None:
        self.compiler = compiler
        self.dump_option = compiler.get_dump_option()
        self.include = directory / "include"
        self.dump_path = directory / "classes"
        self.source_path = directory / "all.cpp"
        self.source_path.write_bytes(os.fsencode(source))

    def analyze_classes(self, headers: Dict[str, bytes]) -> ClassAnalysis:
        for name, text in headers.items():
            (self.include / name).parent.mkdir(parents=True, exist_ok=True)
            (self.include / name).write_bytes(text)
        self.dump_path.write_bytes(b"")
        dump_argument = f"{self.dump_option}={self.dump_path}"
        output = self._compile_source("-fsyntax-only", "-Wnon-virtual-dtor", dump_argument)
        warnings = []
        for path, line, column, message in _WARNING.findall(output):
            match = _CLASS_NAME.match(message)
            class_name = match[1] if match else ""
            warnings.append(DestructorWarning(os.path.normpath(path), int(line), int(column), class_name))
        layouts = _LAYOUT.findall(self.dump_path.read_text(encoding="utf-8", errors="replace"))
        return ClassAnalysis(warnings, {title: slots or size for title, slots, size in layouts})

    def get_compiled_lines(self) -> Dict[str, Set[int]]:
        """Return, for each header, the numbers of the lines that the preprocessor keeps."""
        lines: Dict[str, Set[int]] = {}
        header_lines: Set[int] = set()
        line_number = 0
        for line in self._compile_source("-E", "-w").split("\n"):
            marker = re.match(r'# (\d+) "(.*)"', line)
            if marker:
                line_number = int(marker[1])
                header_lines = lines.setdefault(os.path.normpath(marker[2]), set())
                continue
            if line.strip():
                header_lines.add(line_number)
            line_number += 1
        return lines

    def _compile_source(self, *options: str) -> str:
        """Compile with `options`, and return the output with header paths relative to the include directory."""
        status, output = self.compiler.run_compiler(self.include, *options, str(self.source_path))
        output = output.replace(f"{self.include}/", "")
        if status != 0:
            raise CompileError(find_first_error(output))
        return output


def find_first_error(output: str) -> str:
    error = re.search(r"^.*(?:error: |undefined reference|cannot find|not found).*", output, re.MULTILINE)
    return error.group()[:600] if error else get_output_tail(output)
