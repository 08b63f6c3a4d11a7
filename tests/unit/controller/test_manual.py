"""The manual's links, length, variable names and translation."""

import re
import subprocess

import pytest
import yaml
from ansible_collections.edgelab.boards.plugins.plugin_utils.settings.settings import DEFAULTS
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.catalog import parse_stack_names

from tools.cache import CHECKOUT
from tools.reference import render_generated_files

MAX_HAND_WRITTEN_WORDS = 16_000
MANUAL = sorted(CHECKOUT.glob("docs/**/*.md"))
PAGES = [*CHECKOUT.glob("*.md"), *MANUAL]
# A role, a common prefix of variables, and a key of ansible-builder.
OTHER_NAMES = {"tensorrt_layout", "torch2trt_torch", "base_image"}
ROLES = [path.name for path in CHECKOUT.glob("roles/*")]


def list_links(page):
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())


def list_anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?s)```.*?```", "", page.read_text()))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def list_missing_targets(targets):
    return [
        (path, anchor)
        for path, anchor in targets
        if not path.exists() or (anchor and anchor not in list_anchors(path))
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_target_exists(page):
    targets = [(page.parent / path if path else page, anchor) for path, anchor in list_links(page)]
    assert list_missing_targets(targets) == []


def test_every_page_that_code_mentions_exists():
    command = ["git", "grep", "-IohE", r"docs/[a-z/-]+\.md(#[a-z0-9_-]+)?"]
    mentions = [
        text.partition("#") for text in subprocess.check_output(command, cwd=CHECKOUT, text=True).split()
    ]
    assert list_missing_targets({(CHECKOUT / path, anchor) for path, _, anchor in mentions}) == []


def test_hand_written_pages_are_within_word_limit():
    pages = set(MANUAL) - set(render_generated_files())
    assert sum(len(page.read_text().split()) for page in pages) <= MAX_HAND_WRITTEN_WORDS


def test_pages_mention_only_defined_variables_and_stacks():
    # Those pages also name functions, benchmarks and checks that have these prefixes.
    excluded = ("adding-a-recipe", "architecture", "performance", "self-check")
    pages = [page for page in PAGES if page.stem not in excluded]
    text = "".join(page.read_text() for page in pages)
    names = set(re.findall(rf"(?<![\w./#-])(?:boards|{'|'.join(ROLES)})_\w*[a-z0-9](?![\w./])", text))
    assert "boards_stacks" in names and names - set(DEFAULTS) - OTHER_NAMES == set()
    for stacks in re.findall(r"boards_stacks: (\[.*\])", text):
        assert parse_stack_names(yaml.safe_load(stacks))


def test_example_variable_files_set_only_defined_variables():
    text = "".join(page.read_text() for page in MANUAL)
    # An execution environment's definition starts with its version.
    blocks = map(yaml.safe_load, re.findall(r"(?s)```yaml\n(?!version:)(.*?)```", text))
    names = {
        name
        for block in blocks
        if isinstance(block, dict)
        for name in block
        if not name.startswith("ansible_")
    }
    assert names - set(DEFAULTS) == {"boards", "build_hosts", "argument_specs"}


@pytest.mark.parametrize("readme", ["README.md", "README.zh.md"])
def test_readme_links_every_page(readme):
    assert set(MANUAL) <= {CHECKOUT / path for path, _ in list_links(CHECKOUT / readme)}


def test_both_readmes_have_same_commands_links_and_figures():
    def extract_shared_parts(readme):
        text = (CHECKOUT / readme).read_text()
        blocks = [re.sub(r" +#.*", "", block) for block in re.findall(r"(?s)```(.*?)```", text)]
        links = [link for link in list_links(CHECKOUT / readme) if not link[0].startswith("README")]
        return blocks, links, re.findall(r"[\d.]+x\b", text)

    assert extract_shared_parts("README.zh.md") == extract_shared_parts("README.md")
