import random
from urllib.parse import unquote, urlsplit

import pytest
from ansible_collections.edgelab.boards.plugins.module_utils.core.disks import GIB
from ansible_collections.edgelab.boards.plugins.plugin_utils.python_packages.package_variables import (
    parse_index_requirements,
)
from ansible_collections.edgelab.boards.plugins.plugin_utils.settings import desired_state, parsing
from ansible_collections.edgelab.boards.plugins.plugin_utils.settings.settings import Settings


def parse_requirements(value):
    return parse_index_requirements(value, Settings({}))


VALID_INPUTS = [
    (parsing.parse_size, 8 * GIB, ["8G", "8 GB", "8GiB", " 8g ", "8192M", "8.0 Gi"]),
    (parsing.parse_size, 0, [0, "0", False, "none", "0G"]),
    (parsing.parse_size, 1, ["0.0001k"]),
    (parsing.parse_boolean, True, [True, "yes", "On", " TRUE ", 1]),
    (parsing.parse_boolean, False, [False, "no", "off", "0"]),
    (parsing.parse_version, "1.16.3", ["1.16.3", "v1.16.3", " V1.16.3"]),
    (parsing.parse_version, "2.6.0rc1", ["2.6.0RC1"]),
    (
        parsing.parse_tokens,
        ["a", "b"],
        [["a", "b"], "a, b", "a b", "[a,b]", "['a', 'b']", "a\uff0cb", ["a, b", None, "a"]],
    ),
    (
        parse_requirements,
        ["a<2,>=1", "b[c,d]"],
        [["a>=1,<2", None, "b[c,d]"], "a >= 1, <2, b[c,d]", "[a>=1,<2, b[c,d]]"],
    ),
    (parse_requirements, ["a", "b"], ["['a', 'b']", "a\nb\n"]),
    (parse_requirements, [], [[], "[]"]),
    (parsing.parse_board_path, "/mnt/交换 a", ["/mnt/交换 a", "//mnt/./交换 a "]),
    (parsing.parse_proxy_url, "http://proxy.lab:3128", ["proxy.lab:3128", "HTTP://proxy.lab:3128/"]),
    (parsing.parse_proxy_url, "http://me:p%40ss@[::1]:80", ["me:p@ss@[::1]:80", "http://me:p%40ss@[::1]:80"]),
    (parsing.parse_proxy_url, None, [False, "none", "no", ""]),
]
INVALID_INPUTS = [
    (parsing.parse_size, [8, "8", "-1G", "1,5G", "8 gigs", True, ["8G"]]),
    (parsing.parse_boolean, ["maybe", 2]),
    (parsing.parse_version, [1.10, "latest", "1." + "a" * 200 + "!", "1" * 60 + "!", "1.x"]),
    (parsing.parse_git_ref, [1.10, 0o1234567, "-b", "a b"]),
    (
        parse_requirements,
        ["a b!", "--index-url https://example.org", "a @ https://example.org/a.whl", False, [1.5], {"a": 1}],
    ),
    (
        parsing.parse_board_path,
        ["swap", "~/swap", "/", "/mnt/", "/a/../b", "/mnt/swap  # on the SSD", "/a\nb"],
    ),
    (parsing.parse_proxy_url, [True, "socks5://p:1080", "http://p:99999", "http://p/proxy.pac", 'p";x']),
    (desired_state.parse_package_names, ["vim-", "-o", "a;b", "lib*", "vim=1"]),
]


@pytest.mark.parametrize(
    ("parse", "expected", "raw"),
    [(parse, expected, raw) for parse, expected, inputs in VALID_INPUTS for raw in inputs],
)
def test_parser_normalizes_valid_input(parse, expected, raw):
    assert parse(raw) == expected


@pytest.mark.parametrize(
    ("parse", "raw"), [(parse, raw) for parse, inputs in INVALID_INPUTS for raw in inputs]
)
def test_parser_rejects_invalid_input(parse, raw):
    with pytest.raises(parsing.InvalidValueError):
        parse(raw)


@pytest.mark.parametrize("parse", list(dict.fromkeys(parse for parse, _ in INVALID_INPUTS)))
def test_parser_is_idempotent_on_random_input(parse):
    rng, accepted_count = random.Random(1), 0
    fragments = [*"01819.,:/@[]'\"%-+ \t\\中²", "G", "v", "ab", "http://", ">=", "yes"]
    for _ in range(3000):
        try:
            value = parse("".join(rng.choices(fragments, k=rng.randrange(1, 6))))
        except parsing.InvalidValueError:
            continue
        accepted_count += 1
        if parse is not parsing.parse_size:
            assert parse(value) == value
    assert accepted_count


def test_proxy_url_preserves_random_passwords():
    rng = random.Random(2)
    for _ in range(500):
        password = "".join(rng.choices([*"a@:/#?\"'$\\;密", "://", "b c"], k=rng.randrange(1, 9)))
        parts = urlsplit(parsing.parse_proxy_url(f"http://me:{password}@proxy.lab:3128"))
        assert (unquote(parts.password), parts.hostname, parts.port) == (password, "proxy.lab", 3128)
