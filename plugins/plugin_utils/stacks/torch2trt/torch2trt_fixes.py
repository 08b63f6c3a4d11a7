"""Repairs torch2trt's sources, where they have a known fault. It runs on the builder, on Python 3.6 or later.

Each fault is found in the syntax tree and repaired in the text. It is then looked for again, so a fault in a
form that the repair does not know is an error.
"""

import ast
import collections.abc
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

ABSTRACT = set(collections.abc.__all__)
SIZES = {"kernel_size", "stride", "padding", "dilation", "output_size"}


def names_in(node: ast.AST) -> "set[str]":
    parts = list(ast.walk(node))
    return {part.id for part in parts if isinstance(part, ast.Name)} | {
        part.attr for part in parts if isinstance(part, ast.Attribute)
    }


def moved_classes(tree: ast.AST) -> "Iterator[int]":
    """Python 3.10 has Sequence and its like only in collections.abc."""
    imports = [alias for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names]
    plain = {"collections"} | {alias.asname for alias in imports if alias.name == "collections"}
    # Upstream's own repair gives collections.abc the old name.
    plain -= {alias.asname for alias in imports if alias.name == "collections.abc"}
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            if node.value.id in plain and node.attr in ABSTRACT:
                yield node.lineno
        elif isinstance(node, ast.ImportFrom) and node.module == "collections":
            yield from (node.lineno for alias in node.names if alias.name in ABSTRACT)


def use_abc(line: str) -> str:
    names = "|".join(sorted(ABSTRACT))
    line = re.sub(rf"\bcollections\.({names})\b", r"collections.abc.\1", line)
    return re.sub(rf"\bfrom collections (import (({names}),? *)+)(?=\s*$)", r"from collections.abc \1", line)


def nested_sizes(tree: ast.AST, guard: "ast.If | ast.IfExp | None" = None) -> "Iterator[int]":
    """Whatever is no tuple is repeated for each dimension, so the list [1, 1] becomes ([1, 1], [1, 1])."""
    for node in ast.iter_child_nodes(tree):
        if isinstance(node, (ast.If, ast.IfExp)) and names_in(node.test) & SIZES:
            if not names_in(node.test) & {"list", "int", "Sequence", "Iterable"}:
                yield from nested_sizes(node, node if "tuple" in names_in(node.test) else guard)
        elif guard and isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
            if isinstance(node.left, ast.Tuple) and names_in(node.left) & names_in(guard.test) & SIZES:
                yield guard.lineno
        else:
            yield from nested_sizes(node, guard)


def accept_lists(line: str) -> str:
    return re.sub(
        r"^([ \t]*)if not isinstance\((\w+), *tuple\):[ \t]*(\r?\n)",
        r"\1if isinstance(\2, list):\3\1    \2 = tuple(\2)\3\1elif not isinstance(\2, tuple):\3",
        line,
    )


def unused_torchvision(tree: ast.AST) -> "Iterator[int]":
    """It has no ready-made wheel for a Jetson's PyTorch, and `import torch2trt` would fail without it."""
    for node in ast.iter_child_nodes(tree) if "torchvision" not in names_in(tree) else ():
        if isinstance(node, ast.Import) and [(a.name, a.asname) for a in node.names] == [
            ("torchvision", None)
        ]:
            yield node.lineno


def drop_import(line: str) -> str:
    return re.sub(r"^import torchvision\s*$", "", line)


# A title, the files that may have the fault, how to find its lines, and how to repair one.
FIXES: "list[tuple[str, str, Callable[[ast.AST], Iterator[int]], Callable[[str], str]]]" = [
    ("collections.Sequence", "**/*.py", moved_classes, use_abc),
    ("stride and padding", "**/*.py", nested_sizes, accept_lists),
    ("torchvision import", "module_test.py", unused_torchvision, drop_import),
]


def parse(content: bytes, path: Path) -> ast.AST:
    try:
        return ast.parse(content)
    except SyntaxError as error:
        sys.exit(f"error: {path}:{error.lineno} cannot be checked, since this Python cannot read it.")


def repair(package: Path) -> None:
    if not (package / "converters").is_dir():
        sys.exit(f"error: {package} has no converters, so it is not torch2trt as the fixes know it.")
    for title, pattern, find, fix in FIXES:
        count = 0
        for path in sorted(package.glob(pattern)):
            lines = path.read_bytes().splitlines(keepends=True)
            faulty = set(find(parse(b"".join(lines), path)))
            for number in faulty:
                lines[number - 1] = fix(lines[number - 1].decode("latin-1")).encode("latin-1")
            if faulty:
                for number in find(parse(b"".join(lines), path)):
                    sys.exit(f"error: the fix for {title} no longer applies to {path}, near line {number}.")
                path.write_bytes(b"".join(lines))
            count += len(faulty)
        print(
            f"{title}: {count} place(s) repaired" if count else f"{title}: the source is free of this fault"
        )


if __name__ == "__main__":
    repair(Path(sys.argv[1]))
