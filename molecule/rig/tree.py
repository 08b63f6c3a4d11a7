"""File trees as mappings from path to content."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath

# A value is a file's content, or as a PurePosixPath the target of a symlink.
type Tree = Mapping[str, str | PurePosixPath]


def render_attributes(directory: str, **attributes: object) -> Tree:
    """Return one file in `directory` for each of `attributes`, as in sysfs."""
    return {f"{directory}/{name}": f"{value}\n" for name, value in attributes.items()}


def write_tree(root: Path, tree: Tree) -> None:
    for name, content in tree.items():
        path = root / name.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, PurePosixPath):
            path.symlink_to(content)
        else:
            path.write_text(content)
