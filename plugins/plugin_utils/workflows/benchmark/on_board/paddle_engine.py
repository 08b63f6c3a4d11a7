"""Paddle Inference, with the old interface or the new. Only its log shows whether TensorRT took a part."""

import os
import sys
from typing import Any, List

import paddle

from .....module_utils.operations.benchmark.types import ModelVariant
from ....stacks.paddle.on_board.smoke_test import (  # type: ignore[attr-defined]
    Config,
    capture_native_log,
    count_tensorrt_operators,
    create_predictor,
)
from .engine import WORKSPACE_BYTES, DeviceUnavailableError, Engine, Feed

# The GPU memory pool grows on demand.
INITIAL_POOL_MB = 100


class PaddleEngine(Engine):
    def __init__(self, model: ModelVariant, device: str) -> None:
        super().__init__(model, device)
        version = tuple(int(part) for part in paddle.__version__.split(".")[:2])
        # A build without PADDLE_VERSION is 0.0.0, and then the Python version approximates its age.
        self.supports_shape_tuning = version >= (2, 5) or (version == (0, 0) and sys.version_info >= (3, 8))

    def load_model(self, feed: Feed) -> None:
        path, weights = self.model["path"], self.model["weights"]
        config = Config(path, weights) if weights else Config(os.path.dirname(path))
        config.switch_use_feed_fetch_ops(False)
        if self.device == "cpu":
            config.disable_gpu()
            # Paddle's default is one thread, where the other engines use every core.
            config.set_cpu_math_library_num_threads(len(os.sched_getaffinity(0)))
        else:
            self._use_gpu(config, feed)
        with self.translate_load_errors():
            self.predictor = predictor = create_predictor(config)
        has_new_api = hasattr(predictor, "get_input_handle")
        self.get_input = predictor.get_input_handle if has_new_api else predictor.get_input_tensor
        self.get_output = predictor.get_output_handle if has_new_api else predictor.get_output_tensor
        self.run_predictor = predictor.run if has_new_api else predictor.zero_copy_run

    def _use_gpu(self, config: Any, feed: Feed) -> None:
        config.enable_use_gpu(INITIAL_POOL_MB, 0)
        # A build without CUDA only logs an error, and continues on the CPU.
        if not config.use_gpu():
            raise DeviceUnavailableError("This Paddle was built without CUDA.")
        if self.device != "cuda":
            precision = Config.Precision
            config.enable_tensorrt_engine(
                workspace_size=WORKSPACE_BYTES,
                max_batch_size=max(len(array) if array.ndim else 1 for array in feed.values()),
                min_subgraph_size=5,
                precision_mode=precision.Half if self.device == "tensorrt_fp16" else precision.Float32,
                use_static=False,
                use_calib_mode=False,
            )
            # TensorRT 10 requires explicit shapes, which Paddle can infer from 2.5.
            if self.supports_shape_tuning:
                config.enable_tuned_tensorrt_dynamic_shape()

    def run_inference(self, feed: Feed) -> List[Any]:
        for name, array in feed.items():
            tensor = self.get_input(name)
            tensor.reshape(list(array.shape))
            tensor.copy_from_cpu(array)
        self.run_predictor()
        return [self.get_output(name).copy_to_cpu() for name in self.predictor.get_output_names()]

    def warm_up(self, feed: Feed) -> List[str]:
        if not self.device.startswith("tensorrt"):
            return super().warm_up(feed)
        with capture_native_log() as log:
            super().warm_up(feed)
        operator_count = count_tensorrt_operators("\n".join(log))
        if not operator_count:
            raise DeviceUnavailableError("Paddle assigned no part of the model to TensorRT.")
        self.note = f"Paddle assigned {operator_count} operators to TensorRT, and kept any others on CUDA."
        return [self.device]
