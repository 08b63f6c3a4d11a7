"""Writes the generated files: `tools/dev python -m tools.reference`.

docs/variables.md and each role's README, defaults and metadata come from the argument specs.
"""

import json
import re
import textwrap
from pathlib import Path
from typing import NotRequired, TypedDict

import yaml

from tools.cache import CHECKOUT
from tools.reference_tables import render_table_pages
from tools.sanity import IGNORE_PATH, render_ignore_file

INTRODUCTION = """# Variables

Set these variables in the inventory, for a group or a board, or pass them with `-e`. A size needs a unit, such as
`8G` for 8 GiB. A version needs quotes, because YAML reads 1.10 as 1.1. With `-e`, write a list as `a,b`, without
spaces. A relative path on the controller is looked up in the current directory, the inventory's and the playbook's,
and two different matches are an error. This page is generated from roles/*/meta/argument_specs.yml.

An unset variable [keeps what an earlier run set](configure.md#unset-variables), so a default applies only to a board
that never had another value. An empty string resets a variable.
"""
DEFAULTS_HEADER = """---
# Generated from ../meta/argument_specs.yml, where the role reads its defaults. They are comments here,
# so that the role can tell an unset variable, which changes nothing, from an explicit value.

"""
METADATA = """---
# Generated from argument_specs.yml. Galaxy shows this description in its list of roles.
galaxy_info:
  standalone: false
  description: {description}
"""
README_HEADER = """<!-- Generated from meta/argument_specs.yml. -->

# edgelab.boards.{role}

{description}
"""
PLAYBOOK_EXAMPLE = """```sh
ansible-playbook -i hosts.yml edgelab.boards.{role}
```
"""
ROLE_EXAMPLE = """```yaml
- hosts: boards
  gather_facts: false
  roles:
    - edgelab.boards.{role}
```
"""
README_FOOTER = "The [variable reference](../../docs/variables.md) has the settings that all roles share.\n"


class Option(TypedDict):
    description: str
    default: NotRequired[object]


class ArgumentSpec(TypedDict):
    short_description: str
    description: str
    options: NotRequired[dict[str, Option]]


def render_generated_files() -> dict[Path, str]:
    files, sections = {**render_table_pages(), IGNORE_PATH: render_ignore_file()}, []
    specs = sorted(
        CHECKOUT.glob("roles/*/meta/argument_specs.yml"),
        key=lambda path: ("preflight" not in path.parts, path),
    )
    for path in specs:
        role, spec = path.parents[1], yaml.safe_load(path.read_text())["argument_specs"]["main"]
        options = spec.get("options", {})
        files[role / "README.md"] = _render_readme(role.name, spec)
        files[role / "meta/main.yml"] = METADATA.format(description=json.dumps(spec["short_description"]))
        if options:
            sections.append(f"## {role.name}\n\n{_render_description(spec)}\n\n{_render_table(options)}")
        # The fleet's variables belong to no single role.
        role_options = {name: option for name, option in options.items() if name.startswith(role.name + "_")}
        if role_options:
            files[role / "defaults/main.yml"] = _render_defaults(role_options)
    return {**files, CHECKOUT / "docs/variables.md": "\n".join([INTRODUCTION, *sections])}


def _convert_to_markdown(text: str) -> str:
    return re.sub(r"\b[CVMO]\(([^)]*)\)", r"`\1`", text)


def _format_default(option: Option) -> str:
    return json.dumps(option["default"]) if "default" in option else ""


def _render_row(name: str, option: Option) -> str:
    default = f"`{_format_default(option)}`" if "default" in option else ""
    return f"| `{name}` | {default} | {_convert_to_markdown(option['description'])} |"


def _render_description(spec: ArgumentSpec) -> str:
    return f"{spec['short_description']}. {_convert_to_markdown(spec['description'])}"


def _render_table(options: dict[str, Option]) -> str:
    rows = [_render_row(name, option) for name, option in options.items()]
    return "\n".join(["| Variable | Default | Meaning |", "| --- | --- | --- |", *rows, ""])


def _render_readme(role: str, spec: ArgumentSpec) -> str:
    blocks = [README_HEADER.format(role=role, description=_render_description(spec))]
    if "internal role" not in spec["description"]:
        has_playbook = (CHECKOUT / f"playbooks/{role}.yml").exists()
        blocks.append((PLAYBOOK_EXAMPLE if has_playbook else ROLE_EXAMPLE).format(role=role))
    if options := spec.get("options"):
        blocks.append(f"## Variables\n\n{_render_table(options)}")
    return "\n".join([*blocks, README_FOOTER])


def _render_defaults(options: dict[str, Option]) -> str:
    blocks = [
        textwrap.fill(
            _convert_to_markdown(option["description"]), 100, initial_indent="# ", subsequent_indent="# "
        )
        + (f"\n# {name}: {_format_default(option)}" if "default" in option else f"\n{name}:")
        for name, option in options.items()
    ]
    return DEFAULTS_HEADER + "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    for target, content in render_generated_files().items():
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(content)
