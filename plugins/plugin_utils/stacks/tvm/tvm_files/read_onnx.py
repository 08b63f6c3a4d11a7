"""read_onnx.py LISTED FOLDER: fixes the shapes of source.onnx into model.onnx, and computes the reference."""

import json
import sys
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
from onnx.external_data_helper import uses_external_data

from .model_folder import Json, given_shapes, refuse, refusing, sample, write_folder

SOURCE = Path("source.onnx")


def load(name: str) -> Any:
    with refusing(f"{name} is corrupt or no ONNX model", "Export or copy its file again."):
        model = onnx.load(SOURCE, load_external_data=False)
        if not model.graph.output:
            raise ValueError("it holds no graph")
    if any(map(uses_external_data, model.graph.initializer)):
        refuse(
            f"{name} keeps its weights in another file. Save it as one file, with onnx.save(onnx.load(...))."
        )
    return model


def fix_shape(model: str, declared: Any, given: list[int] | None) -> list[int]:
    tensor = declared.type.tensor_type
    sizes: list[Any] = [
        size.dim_value if size.dim_value > 0 else size.dim_param or "?" for size in tensor.shape.dim
    ]
    has_rank = tensor.HasField("shape")
    subject = f"The input {declared.name!r} of {model} has the shape {sizes if has_rank else 'unknown'}"
    if given is None and (not has_rank or any(isinstance(size, str) for size in sizes)):
        refuse(f"{subject}, so a shape is missing. Give every size under inputs, in tvm_cross_models.")
    shape = sizes if given is None else given
    agrees = len(shape) == len(sizes) and all(
        isinstance(size, str) or size == wanted for size, wanted in zip(sizes, shape, strict=True)
    )
    if has_rank and not agrees:
        refuse(f"{subject}, which {shape} contradicts. Correct inputs, or export the model with that shape.")
    declared.type.CopyFrom(onnx.helper.make_tensor_type_proto(tensor.elem_type, shape))
    return shape


def main(listed: Json, folder: Path) -> None:
    name, model = listed["name"], load(listed["name"])
    weights = {tensor.name for tensor in model.graph.initializer}
    declared = [each for each in model.graph.input if each.name not in weights]
    shapes, inputs = given_shapes(listed, [each.name for each in declared]), {}
    for each in declared:
        if not each.type.HasField("tensor_type"):
            refuse(f"The input {each.name!r} of {name} is no tensor. Export it as one.")
        dtype = onnx.helper.tensor_dtype_to_np_dtype(each.type.tensor_type.elem_type).name
        inputs[each.name] = sample(name, each.name, fix_shape(name, each, shapes.get(each.name)), dtype)
    # Old exporters list the weights as inputs too, which keeps them from being folded.
    for each in [each for each in model.graph.input if each.name in weights]:
        model.graph.input.remove(each)
    model.ir_version = max(model.ir_version, 4)
    onnx.save(model, "model.onnx")

    # The reference comes from the graph as it was written, and shares no rewriting with the compiler.
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    with refusing(
        f"onnxruntime cannot run {name}", "Export it with standard operators, and check its shapes."
    ):
        session = onnxruntime.InferenceSession("model.onnx", options, providers=["CPUExecutionProvider"])
        answers = session.run(None, inputs)
    outputs = dict(zip((each.name for each in model.graph.output), answers, strict=True))
    write_folder(folder, listed, SOURCE, inputs, outputs, f"onnxruntime {onnxruntime.__version__}")


if __name__ == "__main__":
    main(json.loads(sys.argv[1]), Path(sys.argv[2]))
