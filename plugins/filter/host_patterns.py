"""Host patterns for the shipped playbooks. A plain group name would let an empty inventory succeed.

This imports nothing from plugin_utils: Ansible would turn its error for a missing library into "no such filter".
It runs before the check of the controller's Python, so its syntax stays that of Python 3.10.
"""

import codecs
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path

import yaml
from ansible import constants, context
from ansible.errors import AnsibleFilterError

Groups = Mapping[str, Collection[str]]
_INI_SUFFIXES = ("", ".ini")
_YAML_SUFFIXES = (".yml", ".yaml")
_SITE_TAGS = ("base", "performance", "swap", "stacks")
_PLAYBOOK_TAGS = {
    "site": _SITE_TAGS,
    "provision": _SITE_TAGS,
    "audit": _SITE_TAGS,
    "build": ("status", "cancel"),
}
_PLAYBOOKS = Path(__file__).resolve().parents[2] / "playbooks"
_SAVE_AGAIN = "Save it as UTF-8, without a byte-order mark (BOM)."


def get_board_hosts(groups: Groups, default: str | None = None) -> str:
    _validate_tags()
    if default and not groups.get("boards"):
        return default
    # These options only read the playbook, as linters do, and need no inventory.
    if groups.get("boards") or any(map(context.CLIARGS.get, ("syntax", "listtasks", "listtags"))):
        return "boards"
    for path in _list_inventory_files():
        if explanation := _explain_misreading(path):
            raise AnsibleFilterError(f"The inventory {path} {explanation}")
    hosts, named = groups.get("all"), sorted(set(groups) - {"all", "ungrouped"})
    if hosts and not named:
        return "all"
    contents = (
        f"Its groups are: {', '.join(named)}." if hosts else "It lists no hosts at all, or could not be read."
    )
    raise AnsibleFilterError(
        f"The inventory has no boards. {contents} "
        "Put them in a group named boards and pass it with -i, or name one board as in `-i nano.local,`."
    )


def get_managed_hosts(groups: Groups) -> str:
    if groups.get("build_hosts"):
        return f"{get_board_hosts(groups)}:build_hosts"
    for name in set(groups) - {"build_hosts"}:
        if name.lower().replace("-", "").replace("_", "") in ("buildhost", "buildhosts"):
            raise AnsibleFilterError(f"The group {name} would be ignored. Did you mean build_hosts?")
    return get_board_hosts(groups)


def _validate_tags() -> None:
    """Ansible ignores an unknown tag. A user's playbook may define it, so only shipped ones are checked."""
    selected, skipped = (set(context.CLIARGS.get(option) or ()) for option in ("tags", "skip_tags"))
    if "always" in skipped:
        raise AnsibleFilterError(
            "--skip-tags always would skip preflight and the table of boards. Leave it out."
        )
    names = [_get_shipped_name(playbook) for playbook in context.CLIARGS.get("args") or [""]]
    valid_tags = sorted({tag for name in names for tag in _PLAYBOOK_TAGS.get(name, ())})
    unknown = (selected | (skipped - set(constants.TAGS_SKIP))) - {
        "all",
        "always",
        "never",
        "tagged",
        "untagged",
        *valid_tags,
    }
    if unknown and all(names):
        choices = f"Its tags are: {', '.join(valid_tags)}." if valid_tags else "It has no tags."
        raise AnsibleFilterError(f"This playbook has no tag {' or '.join(sorted(unknown))}. {choices}")


def _get_shipped_name(playbook: str) -> str:
    """Return the name of one of the collection's playbooks, or nothing for any other."""
    path = Path(playbook).resolve()
    if path.parent == _PLAYBOOKS:
        return path.stem
    return playbook.split(".")[2] if playbook.startswith("edgelab.boards.") else ""


def _list_inventory_files() -> Iterator[Path]:
    for source in map(Path, context.CLIARGS.get("inventory") or constants.DEFAULT_HOST_LIST):
        paths = sorted(source.iterdir()) if os.path.isdir(source) else [source]
        yield from (path for path in paths if os.path.isfile(path) and os.access(path, os.R_OK))


def _explain_misreading(path: Path) -> str | None:
    """Ansible only warns of a file that it cannot parse, or tries it as INI and takes its lines for hosts."""
    content = path.read_bytes()
    if path.suffix.lower() not in _INI_SUFFIXES + _YAML_SUFFIXES:
        return None
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return f"is in UTF-16. {_SAVE_AGAIN}"
    if path.suffix.lower() in _INI_SUFFIXES:
        has_bom = content.startswith(codecs.BOM_UTF8)
        return f"starts with a byte-order mark, which Ansible misreads. {_SAVE_AGAIN}" if has_bom else None
    if path.suffix not in _YAML_SUFFIXES:
        return f"is not read as YAML. Rename it to end in {path.suffix.lower()}."
    try:
        yaml.compose(content)
    except yaml.YAMLError as error:
        return f"is not valid YAML in UTF-8: {error}"
    return None


class FilterModule:
    def filters(self) -> dict[str, Callable[..., str]]:
        return {"board_hosts": get_board_hosts, "managed_hosts": get_managed_hosts}
