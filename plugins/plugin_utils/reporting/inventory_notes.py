"""Finds the parts of an inventory that have no effect, which Ansible does not mention."""

import os
from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any

from ansible import constants

from ..core.text import join_names, sanitize_line
from ..settings.groups import BOARDS, BUILD_HOSTS


def list_inventory_notes(variables: Mapping[str, Any]) -> list[str]:
    groups, notes = variables["groups"], []
    managed = {*groups.get(BOARDS, groups["all"]), *groups.get(BUILD_HOSTS, [])}
    if others := sorted(set(groups["all"]) - managed):
        listing = join_names(others)
        notes.append(f"Not checked, because they are not in the group {BOARDS}: {listing}.")
    sources = map(Path, filter(os.path.exists, variables.get("ansible_inventory_sources") or []))
    directories = {source if source.is_dir() else source.parent for source in sources}
    for kind, names in (("group", groups), ("host", {*groups["all"], "localhost"})):
        paths = sorted(*directory.glob(f"{kind}_vars/[!.]*[!~]") for directory in directories)
        if unused := [str(path) for path in paths if not _is_read_for(path, names)]:
            listing = join_names(unused)
            notes.append(f"Ignored, because the inventory has no such {kind}: {listing}.")
    return list(map(sanitize_line, notes))


def _is_read_for(path: Path, names: Container[str]) -> bool:
    return path.name in names or (path.suffix in constants.YAML_FILENAME_EXTENSIONS and path.stem in names)
