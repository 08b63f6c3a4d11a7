"""Byte-compiles a wheel's modules into a tar, and runs none of them. A script for any Python from 3.6.

Usage: compile_wheel.py WHEEL ARCHIVE SOURCE_TIME
"""

import importlib.util
import os
import py_compile
import re
import sys
import tarfile
import tempfile
import zipfile


def compile_wheel(wheel: str, archive: str, source_time: int) -> None:
    with zipfile.ZipFile(wheel) as files, tempfile.TemporaryDirectory() as directory:
        source, compiled = os.path.join(directory, "source"), os.path.join(directory, "compiled")
        with tarfile.open(archive, "w:gz", compresslevel=1, encoding="utf-8") as tar:
            for member in files.namelist():
                name = re.sub(r"^[^/]+\.data/(pure|plat)lib/", "", member)
                if not name.endswith(".py") or re.search(r"^[^/]+\.data/|/tests?/", name):
                    continue
                with open(source, "wb") as stream:
                    stream.write(files.read(member))
                os.utime(source, (source_time, source_time))
                try:
                    py_compile.compile(source, compiled, name, doraise=True)
                except py_compile.PyCompileError:
                    continue  # wheels ship templates, and files for other Pythons
                entry = tarfile.TarInfo(importlib.util.cache_from_source(name))
                entry.size, entry.mtime = os.path.getsize(compiled), source_time
                with open(compiled, "rb") as bytecode:
                    tar.addfile(entry, bytecode)


if __name__ == "__main__":
    compile_wheel(sys.argv[1], sys.argv[2], int(sys.argv[3]))
