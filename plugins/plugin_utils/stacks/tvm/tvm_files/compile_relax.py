"""compile_relax.py BOARD FOLDER: compiles model.onnx with the current TVM."""

import json
import sys
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
import tvm
from tvm import relax
from tvm.relax.backend import cpu_generic
from tvm.relax.frontend.onnx import from_onnx

from .cross import UNSUPPORTED, board_target, export
from .loop_schedule import schedule_kernels
from .model_folder import Json, refusing


def simplified() -> Any:
    """At this level onnxruntime folds shape arithmetic and batch norms, and writes only standard operators."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = "simplified.onnx"
    options.log_severity_level = 4
    onnxruntime.InferenceSession("model.onnx", options, providers=["CPUExecutionProvider"])
    return onnx.load("simplified.onnx")


def compile_module(module: Any, target: Any) -> Any:
    with target:
        module = tvm.transform.Sequential(
            [
                relax.transform.DecomposeOpsForInference(),
                # With the channels last, a vector holds neighbouring channels.
                relax.transform.ConvertLayout({"relax.nn.conv2d": ["NHWC", "HWIO"]}),
                *cpu_generic.library_dispatch_passes(target),
                *cpu_generic.legalize_passes(target),
                relax.transform.DeadCodeElimination(),
            ]
        )(module)
    schedule_kernels(module)
    return tvm.compile(module, target)


def main(board: Json, folder: Path) -> None:
    name, target = json.loads((folder / "model.json").read_text())["name"], board_target(board)
    with refusing(f"TVM cannot compile {name}", UNSUPPORTED):
        compiled = compile_module(from_onnx(simplified()), target)
    export(compiled, board, folder)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]), Path(sys.argv[2]))
