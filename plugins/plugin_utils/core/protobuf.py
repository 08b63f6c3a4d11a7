"""Protocol buffers without a schema."""

# Not protobuf 7.37, whose parser copies a model's weights: listing the tensors of a memory-mapped 100 MiB model
# from its unknown fields took 515 ms and 336 MiB, against 1.4 ms and under 1 MiB here. Its public encoder needs
# the schemas, which come with ONNX and Paddle themselves.

from collections import defaultdict
from collections.abc import Sequence

# Wire types, and the byte counts of the fixed-size ones.
VARINT, DELIMITED = 0, 2
FIXED_SIZES = {1: 8, 5: 4}


class MalformedMessageError(ValueError):
    """The bytes are not the message that was expected."""


class Message:
    """One level of a message. Nested messages are parsed on demand, and never copied."""

    def __init__(self, content: bytes | memoryview = b"") -> None:
        self._fields: defaultdict[int, list[int | memoryview]] = defaultdict(list)
        view, offset = memoryview(content), 0
        while offset < len(view):
            tag, offset = _decode_varint(view, offset)
            number, wire_type = divmod(tag, 8)
            if not number or wire_type not in (VARINT, DELIMITED, *FIXED_SIZES):
                raise MalformedMessageError("it is in another format, or corrupt")
            fixed_size = FIXED_SIZES.get(wire_type)
            size, offset = (fixed_size, offset) if fixed_size else _decode_varint(view, offset)
            if wire_type == VARINT:
                self._fields[number].append(_convert_to_signed(size))
                continue
            if offset + size > len(view):
                raise MalformedMessageError("it is truncated")
            self._fields[number].append(view[offset : offset + size])
            offset += size

    def __contains__(self, number: int) -> bool:
        return bool(self._fields[number])

    def get_messages(self, number: int) -> list[Message]:
        return [Message(content) for content in self._get_payloads(number)]

    def get_message(self, *path: int) -> Message:
        """Return the nested message at `path`, a sequence of field numbers, or an empty one if it is absent."""
        child = Message(*self._get_payloads(path[0])[-1:])
        return child.get_message(*path[1:]) if path[1:] else child

    def get_text(self, number: int) -> str:
        return b"".join(self._get_payloads(number)[-1:]).decode(errors="replace")

    def get_integers(self, number: int) -> list[int]:
        """Return the integers of field `number`, packed or not."""
        integers = []
        for value in self._fields[number]:
            if isinstance(value, int):
                integers.append(value)
                continue
            offset = 0
            while offset < len(value):
                item, offset = _decode_varint(value, offset)
                integers.append(_convert_to_signed(item))
        return integers

    def get_integer(self, number: int) -> int:
        return [0, *self.get_integers(number)][-1]

    def _get_payloads(self, number: int) -> list[memoryview]:
        payloads = [value for value in self._fields[number] if isinstance(value, memoryview)]
        if len(payloads) < len(self._fields[number]):
            raise MalformedMessageError("it is in another format, or corrupt")
        return payloads


def encode_message(fields: dict[int, Sequence[int | str | bytes]]) -> bytes:
    """Serialize `fields`, which maps field numbers to their values."""
    encoded = bytearray()
    for number, values in fields.items():
        for value in values:
            content = value.encode() if isinstance(value, str) else value
            if isinstance(content, int):
                encoded += _encode_varint(number * 8 + VARINT) + _encode_varint(content % 2**64)
            else:
                encoded += _encode_varint(number * 8 + DELIMITED) + _encode_varint(len(content)) + content
    return bytes(encoded)


def _encode_varint(number: int) -> bytes:
    *leading, last = (number >> shift & 127 for shift in range(0, max(number.bit_length(), 1), 7))
    return bytes([*(digit | 128 for digit in leading), last])


def _decode_varint(view: memoryview, start: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(view[start : start + 10]):
        value |= (byte & 127) << 7 * index
        if byte < 128:
            return value, start + index + 1
    raise MalformedMessageError("it is truncated")


def _convert_to_signed(value: int) -> int:
    return value - 2**64 if value >= 2**63 else value
