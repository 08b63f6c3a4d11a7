"""Runs a small network through Paddle Inference on the requested device, and checks its output and device.

Runs on the board, with Paddle 2.0.0-alpha0 or later on Python 3.6 or later.
"""

import base64
import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
from typing import IO, Any, Iterator, List, cast

import numpy

# Paddle 2.0's previews have only the old interface, and 2.6 has only the new one.
try:
    from paddle.inference import Config, create_predictor
except ImportError:
    from paddle.fluid.core import AnalysisConfig as Config
    from paddle.fluid.core import create_paddle_predictor as create_predictor


def create_config(program: str, weights: str, shape: List[int], device: str, explicit_shapes: bool) -> Any:
    files = {"model.pdmodel": program, "model.pdiparams": weights}
    for name, content in files.items():
        with open(name, "wb") as file:
            file.write(base64.b64decode(content))
    config = Config("./model.pdmodel", "./model.pdiparams")
    config.switch_use_feed_fetch_ops(False)
    if device == "cpu":
        config.disable_gpu()
        return config
    config.enable_use_gpu(32, 0)
    # A build without CUDA only logs an error, and falls back to the CPU.
    if not config.use_gpu():
        sys.exit("Error: this Paddle was built without CUDA, so the network would run on the CPU")
    if device == "tensorrt":
        # A subgraph must be larger than min_subgraph_size, or it silently stays on CUDA.
        config.enable_tensorrt_engine(
            workspace_size=1 << 24,
            max_batch_size=1,
            min_subgraph_size=0,
            precision_mode=Config.Precision.Float32,
            use_static=False,
            use_calib_mode=False,
        )
        if explicit_shapes:
            shapes = {"image": shape}
            config.set_trt_dynamic_shape_info(shapes, shapes, shapes)
    return config


def run_inference(config: Any, image: Any) -> Any:
    predictor = create_predictor(config)
    if hasattr(predictor, "get_input_handle"):
        source, run, result = predictor.get_input_handle, predictor.run, predictor.get_output_handle
    else:
        source, run, result = predictor.get_input_tensor, predictor.zero_copy_run, predictor.get_output_tensor
    tensor = source(predictor.get_input_names()[0])
    tensor.reshape(list(image.shape))
    tensor.copy_from_cpu(image)
    run()
    return result(predictor.get_output_names()[0]).copy_to_cpu()


@contextlib.contextmanager
def capture_native_log() -> Iterator[List[str]]:
    """Capture the C++ library's log. A second process forwards it, so that it survives a crash of this one."""
    lines: List[str] = []
    with tempfile.NamedTemporaryFile() as log_file:
        tee = subprocess.Popen(["tee", log_file.name], stdin=subprocess.PIPE, stdout=2)
        stderr = os.dup(2)
        with tee, cast(IO[bytes], tee.stdin) as pipe:
            os.dup2(pipe.fileno(), 2)
            try:
                yield lines
            finally:
                os.dup2(stderr, 2)
        lines += log_file.read().decode(errors="replace").splitlines()


def count_tensorrt_operators(log: str) -> int:
    """Return the number of operators in engines, from `log`: Paddle removes them from its graph."""
    if "Prepare TRT engine" not in log:
        return 0
    return sum(map(int, re.findall(r"detect a sub-graph with (\d+) nodes", log)))


def main() -> None:
    request = json.loads(sys.argv[1])
    device, network = request["device"], request["network"]
    image = numpy.array(network["input"], "float32").reshape(network["shape"])
    model = network["program"], network["weights"], network["shape"]
    with capture_native_log() as log:
        output = run_inference(create_config(*model, device, request["explicit_shapes"]), image)
    report = {"device": device}
    if device == "tensorrt":
        report["tensorrt_operators"] = count_tensorrt_operators("\n".join(log))
        if not report["tensorrt_operators"]:
            sys.exit("Error: Paddle made no TensorRT subgraph, so the network ran without TensorRT")
    report["max_error"] = error = float(numpy.abs(output.ravel() - network["output"]).max())
    # GPUs may multiply in TF32, and cuDNN may select a transform that rounds.
    if not error < (1e-4 if device == "cpu" else 2e-2):
        sys.exit(f"Error: the network's output is wrong by {error}")
    print(json.dumps(report))


if __name__ == "__main__":
    main()
