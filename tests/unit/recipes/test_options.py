import random
import shlex

import pytest
from ansible_collections.edgelab.boards.plugins.plugin_utils.settings.parsing import InvalidValueError
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.options import (
    parse_arguments,
    parse_definitions,
)


@pytest.mark.parametrize(
    "value",
    [
        {"A": False, "B": "x y=z", "C": 1},
        {"-DA": "OFF", "B": "x y=z", "C": "1"},
        ["A=OFF", "-DB=x y=z", " C=1 "],
        "A=OFF B='x y=z' C=1",
        '-DA=OFF\n-DB="x y=z"\n-DC=1\n',
        "['A=OFF', 'B=x y=z', 'C=1']",
        '{"A": false, "B": "x y=z", "C": 1}',
    ],
)
def test_definitions_accept_every_form(value):
    assert parse_definitions(value) == {"A": "OFF", "B": "x y=z", "C": "1"}


@pytest.mark.parametrize(
    "value", ["A", "A='1", "=1", {"A B": 1}, {"A": 3.10}, {"A": ["x"]}, {"A": "x\ny"}, "[A=1"]
)
def test_invalid_definitions_are_rejected(value):
    with pytest.raises(InvalidValueError):
        parse_definitions(value)


@pytest.mark.parametrize(
    "value", [["--a", "--b", "x y"], ["--a", "--b 'x y'"], "--a  --b 'x y'", "['--a', '--b', 'x y']"]
)
def test_arguments_accept_every_form(value):
    assert parse_arguments(value) == ["--a", "--b", "x y"]


def test_quoted_values_round_trip():
    rng = random.Random(4)
    for _ in range(500):
        expected = {
            f"NAME_{index}": "".join(rng.choices("ab =;$'\"\\,[]{}-é", k=rng.randrange(9))).strip()
            for index in range(rng.randrange(4))
        }
        tokens = [f"{name}={value}" for name, value in expected.items()]
        assert (
            parse_definitions(tokens)
            == parse_definitions(shlex.join(tokens))
            == parse_definitions(expected)
            == expected
        )


@pytest.mark.parametrize("value", [["--cuda_version", 11.10], "[--cuda_version, 11.10]", "[--flag, on]"])
def test_argument_coerced_by_yaml_is_rejected(value):
    with pytest.raises(InvalidValueError):
        parse_arguments(value)
