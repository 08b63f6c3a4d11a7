"""paddle_lite_convert.py TARGET OUTPUT: converts the files `program` and `weights` into OUTPUT.nb.

Runs in a build on the board, on Python 3.6 or later.
"""

import itertools
import sys
from pathlib import Path

# Paddle 2.6 stopped saving these operators' unused XShape output, and the optimiser crashes without it.
WITH_SHAPE_OUTPUT = {
    b"flatten_contiguous_range",
    b"flatten2",
    b"reshape2",
    b"squeeze2",
    b"transpose2",
    b"unsqueeze2",
}
# Field numbers of Paddle's framework.proto.
BLOCKS, VARIABLES, OPERATORS, OUTPUTS, KIND = 1, 3, 4, 2, 3
# A variable's type: a tensor of FP32.
TENSOR = b"\x08\x07\x1a\x04\x0a\x02\x08\x05"


def read_number(data: bytes, at: int) -> "tuple[int, int]":
    end = next(index for index in itertools.count(at) if data[index] < 128) + 1
    return sum((byte & 127) << 7 * place for place, byte in enumerate(data[at:end])), end


def nested(message: bytes, field: int) -> "list[tuple[int, int, bytes]]":
    """Where each occurrence of a text or message field starts and ends, and its content."""
    found, end = [], 0
    while end < len(message):
        start = end
        key, end = read_number(message, start)
        size, content_start = read_number(message, end)
        end = {0: content_start, 1: end + 8, 2: content_start + size, 5: end + 4}[key & 7]
        if end > len(message):
            raise IndexError(end)
        if key == field * 8 + 2:
            found.append((start, end, message[content_start:end]))
    return found


def wrapped(field: int, content: bytes) -> bytes:
    header, size = bytearray([field * 8 + 2]), len(content)
    while size > 127:
        header.append(size & 127 | 128)
        size >>= 7
    return bytes([*header, size]) + content


def with_shape_outputs(program: bytes) -> bytes:
    numbers = itertools.count()
    # From the back, so that an edit moves nothing that is still to be edited.
    for block_start, block_end, block in reversed(nested(program, BLOCKS)):
        for start, end, operator in reversed(nested(block, OPERATORS)):
            kind = nested(operator, KIND)[0][2]
            slots = [nested(output, 1)[0][2] for _, _, output in nested(operator, OUTPUTS)]
            if kind in WITH_SHAPE_OUTPUT and b"XShape" not in slots:
                name = b"restored_xshape_%d" % next(numbers)
                output = wrapped(OUTPUTS, wrapped(1, b"XShape") + wrapped(2, name))
                variable = wrapped(VARIABLES, wrapped(1, name) + wrapped(2, TENSOR))
                block = block[:start] + wrapped(OPERATORS, operator + output) + block[end:] + variable
        program = program[:block_start] + wrapped(BLOCKS, block) + program[block_end:]
    return program


def main() -> None:
    from paddlelite.lite import Opt  # only a board has it

    try:
        Path("completed").write_bytes(with_shape_outputs(Path("program").read_bytes()))
    except (IndexError, KeyError):
        sys.exit("Check failed: the program is not well-formed.")
    Opt().run_optimize("", "completed", "weights", "naive_buffer", *sys.argv[1:])
    print("Converted")


if __name__ == "__main__":
    main()
