"""Reads an ONNX file's inputs, outputs and weight files. The field numbers are onnx.proto's."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from ....module_utils.core.errors import ProvisioningError
from ...core.protobuf import MalformedMessageError, Message
from .model import Model, create_input_spec, map_file

FLOAT = 1
# By TensorProto.DataType. 8 is a string.
DTYPES = {FLOAT: "float32", 9: "bool", 10: "float16", 11: "float64"}
DTYPES |= {3: "int8", 5: "int16", 6: "int32", 7: "int64"}
DTYPES |= {2: "uint8", 4: "uint16", 12: "uint32", 13: "uint64"}


def read_onnx(path: Path) -> Model:
    graph = Message(map_file(path)).get_message(7)
    outputs = [value.get_text(1) for value in graph.get_messages(12)]
    if not outputs:
        raise MalformedMessageError("it has no graph with an output")
    # Old exporters list the weights among the inputs.
    weights = {tensor.get_text(8) for tensor in graph.get_messages(5)}
    inputs = []
    for value in graph.get_messages(11):
        if value.get_text(1) not in weights:
            tensor = value.get_message(2, 1)
            shape = [dimension.get_integer(1) for dimension in tensor.get_message(2).get_messages(1)]
            spec = create_input_spec(path, value.get_text(1), DTYPES.get(tensor.get_integer(1)), shape)
            inputs.append(spec if 2 in tensor else {**spec, "shape": None})
    files = {path.name: str(path)}
    for location in set(_list_weight_files(graph)):
        files[location] = str(_resolve_weight_file(path, location))
    return Model(path.name, inputs, {"onnx": {"path": path.name, "outputs": outputs}}, files)


def _list_weight_files(graph: Message) -> Iterator[str]:
    attributes = [attribute for node in graph.get_messages(1) for attribute in node.get_messages(5)]
    for tensor in graph.get_messages(5) + [attribute.get_message(5) for attribute in attributes]:
        yield from (entry.get_text(2) for entry in tensor.get_messages(13) if entry.get_text(1) == "location")
    for attribute in attributes:
        if 6 in attribute:
            yield from _list_weight_files(attribute.get_message(6))


def _resolve_weight_file(model: Path, location: str) -> Path:
    """Reject a `location` with which a downloaded `model` would send other files to a board."""
    relative = PurePosixPath(location)
    if relative.is_absolute() or ".." in relative.parts or "\0" in location:
        raise ProvisioningError(
            f"{model} references weights outside its directory: {location}.",
            "Export it with its weights beside it.",
        )
    if not (model.parent / relative).is_file():
        raise ProvisioningError(f"{model} has weights in {location}, which is missing.", "Add that file.")
    return model.parent / relative
