"""compile_relay.py BOARD FOLDER: compiles model.onnx, or else the MXNet source, with TVM 0.19."""

import json
import os
import sys
from pathlib import Path
from typing import Any

import onnx
import tvm
from tvm import relay

from .cross import UNSUPPORTED, board_target, export
from .model_folder import Json, refusing


def read_model(description: Json) -> Any:
    shapes = {each["name"]: each["shape"] for each in description["inputs"]}
    if Path("model.onnx").exists():
        return relay.frontend.from_onnx(onnx.load("model.onnx"), shapes)
    from .read_mxnet import load  # MXNet is there only for its own models

    symbol, weights, _ = load({"name": description["name"], "inputs": shapes})
    return relay.frontend.from_mxnet(symbol, shapes, arg_params=weights, aux_params={})


def main(board: Json, folder: Path) -> None:
    # Otherwise it downloads tuning logs, and the result depends on the day.
    os.environ["TOPHUB_LOCATION"] = "NONE"
    description, target = json.loads((folder / "model.json").read_text()), board_target(board)
    with refusing(f"TVM cannot compile {description['name']}", UNSUPPORTED):
        module, weights = read_model(description)
        with tvm.transform.PassContext(opt_level=3):
            compiled = relay.build(module, target=target, params=weights)
    export(compiled, board, folder)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]), Path(sys.argv[2]))
