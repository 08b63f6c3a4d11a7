"""read_mxnet.py LISTED FOLDER [ONNX]: computes MXNet's own answer, and converts the model if ONNX is named."""

import json
import sys
from pathlib import Path
from typing import Any

import mxnet
import numpy
import onnx
from onnx import numpy_helper

from .model_folder import Json, given_shapes, refuse, refusing, sample, write_folder

SYMBOL, PARAMS = Path("source-symbol.json"), Path("source.params")


def load(listed: Json) -> tuple[Any, Json, dict[str, list[int]]]:
    """The symbol, its weights, and its inputs' shapes."""
    name = listed["name"]
    with refusing(f"The symbol file of {name} is corrupt or has an unsupported operator", "Check the file."):
        symbol = mxnet.sym.load(str(SYMBOL))
    with refusing(f"The params file of {name} is corrupt", "Copy it again."):
        stored = {key.split(":", 1)[-1]: array for key, array in mxnet.nd.load(str(PARAMS)).items()}
    weights = {key: stored[key] for key in symbol.list_inputs() if key in stored}
    # A training checkpoint still ends in a loss, whose labels play no part in inference.
    labels = [key for key in symbol.list_inputs() if key.endswith("_label") and key not in weights]
    free = [key for key in symbol.list_inputs() if key not in weights and key not in labels]
    shapes = given_shapes(listed, free)
    if missing := [key for key in free if key not in shapes]:
        refuse(
            f"{name} has neither a shape nor weights for {', '.join(missing[:8])}. Give an input's shape under "
            "inputs, and check that the params belong to the symbol."
        )
    with refusing(f"The shapes of {name} do not fit its weights", "Correct inputs."):
        known = {key: tuple(shape) for key, shape in shapes.items()}
        inferred = symbol.infer_shape(**known, **{key: array.shape for key, array in weights.items()})[0]
        sizes = dict(zip(symbol.list_arguments(), inferred, strict=True))
    weights.update({key: mxnet.nd.zeros(sizes[key]) for key in labels})
    return symbol, weights, {key: shapes[key] for key in free}


def answer(symbol: Any, weights: Json, inputs: Json) -> Json:
    arrays = {**weights, **{key: mxnet.nd.array(array) for key, array in inputs.items()}}
    executor = symbol.bind(
        mxnet.cpu(),
        {key: arrays[key] for key in symbol.list_arguments()},
        aux_states={key: arrays[key] for key in symbol.list_auxiliary_states()},
        grad_req="null",
    )
    found = [array.asnumpy() for array in executor.forward(is_train=False)]
    return dict(zip(symbol.list_outputs(), found, strict=True))


def spell_out_defaults(symbol: Any, weights: Json) -> tuple[Any, Json]:
    """The exporter takes a missing `flatten` for false, and applies a gamma that MXNet ignores."""
    graph, weights = json.loads(symbol.tojson()), dict(weights)
    for node in graph["nodes"]:
        if node["op"] == "FullyConnected":
            node["attrs"].setdefault("flatten", "True")
        if node["op"] == "BatchNorm" and node.get("attrs", {}).get("fix_gamma", "1").lower() in ("true", "1"):
            gamma = graph["nodes"][node["inputs"][1][0]]["name"]
            weights[gamma] = mxnet.nd.ones_like(weights[gamma])
    return mxnet.sym.load_json(json.dumps(graph)), weights


def align_prelu_slopes(model: Any, symbol: Any, shapes: dict[str, list[int]]) -> None:
    """MXNet has a slope for each channel, where ONNX would line them up with the last axis."""
    inner = symbol.get_internals()
    sizes = dict(zip(inner.list_outputs(), inner.infer_shape_partial(**shapes)[1], strict=True))
    initializers = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type == "PRelu":
            slope, rank = initializers[node.input[1]], len(sizes[f"{node.name}_output"])
            aligned = numpy.reshape(numpy_helper.to_array(slope), [1, -1, *[1] * (rank - 2)][-rank:])
            slope.CopyFrom(numpy_helper.from_array(aligned, slope.name))


def convert(symbol: Any, weights: Json, shapes: Json, path: str) -> None:
    symbol, weights = spell_out_defaults(symbol, weights)
    # Named, since the exporter lists the outputs in an order of its own.
    order = [f"edgelab_result_{index}_" for index in range(len(symbol))]
    named = mxnet.sym.Group(
        [mxnet.sym.identity(each, name=name) for each, name in zip(symbol, order, strict=True)]
    )
    shapes = {key: tuple(shape) for key, shape in shapes.items()}
    mxnet.onnx.export_model(named, weights, list(shapes.values()), onnx_file_path=path)
    model = onnx.load(path)
    align_prelu_slopes(model, symbol, {**shapes, **{key: array.shape for key, array in weights.items()}})
    model.graph.output.sort(key=lambda output: order.index(output.name))
    for each in [each for each in model.graph.input if each.name not in shapes]:
        model.graph.input.remove(each)
    onnx.save(model, path)


def main(listed: Json, folder: Path, converted: str | None = None) -> None:
    name = listed["name"]
    symbol, weights, shapes = load(listed)
    inputs = {key: sample(name, key, shape, "float32") for key, shape in shapes.items()}
    with refusing(f"MXNet cannot run {name}", "Check that its weights are float32."):
        outputs = answer(symbol, weights, inputs)
    write_folder(folder, listed, PARAMS, inputs, outputs, f"MXNet {mxnet.__version__}")
    if converted:
        remedy = 'Replace what it names, or set tvm_cross_version to "0.19", which reads MXNet itself.'
        with refusing(f"{name} cannot be converted to ONNX", remedy):
            convert(symbol, weights, shapes, converted)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
