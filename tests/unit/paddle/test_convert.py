"""The edit that is made to a program before Paddle Lite's optimiser reads it."""

import base64
import contextlib
import random

from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.paddle.network import SMOKE_TEST_NETWORK
from ansible_collections.edgelab.boards.plugins.plugin_utils.stacks.paddle_lite import (
    paddle_lite_convert as convert,
)

PROGRAM = base64.b64decode(SMOKE_TEST_NETWORK["program"])


def list_contents(message, field):
    return [content for _, _, content in convert.nested(message, field)]


def test_program_without_flatten_is_unchanged():
    assert convert.with_shape_outputs(PROGRAM) == PROGRAM


def test_flatten_gets_unique_shape_output_idempotently():
    rng = random.Random(5)
    for _ in range(50):
        kinds = rng.choices([b"relu", b"flatten_contiguous_range"], k=rng.randrange(12))
        operators = [
            convert.wrapped(3, kind) + convert.wrapped(4, bytes(rng.randrange(20000))) for kind in kinds
        ]
        block = b"\x08\x00" + b"".join(convert.wrapped(4, operator) for operator in operators)
        edited = convert.with_shape_outputs(convert.wrapped(1, block) * 2)
        names = []
        for block in list_contents(edited, 1):
            edited_operators = list_contents(block, 4)
            assert all(new.startswith(old) for new, old in zip(edited_operators, operators, strict=True))
            outputs = [
                list_contents(output, 2)[0]
                for operator in edited_operators
                for output in list_contents(operator, 2)
            ]
            assert sorted(outputs) == sorted(
                list_contents(variable, 1)[0] for variable in list_contents(block, 3)
            )
            names += outputs
        assert len(set(names)) == 2 * kinds.count(b"flatten_contiguous_range")
        assert convert.with_shape_outputs(edited) == edited


def test_corrupt_program_raises_only_handled_errors():
    rng, success_count = random.Random(6), 0
    for _ in range(300):
        corrupt = bytearray(PROGRAM[: rng.choice([None, rng.randrange(1, len(PROGRAM))])])
        corrupt[rng.randrange(len(corrupt))] = rng.randrange(256)
        with contextlib.suppress(IndexError, KeyError):
            convert.with_shape_outputs(bytes(corrupt))
            success_count += 1
    assert 0 < success_count < 300
