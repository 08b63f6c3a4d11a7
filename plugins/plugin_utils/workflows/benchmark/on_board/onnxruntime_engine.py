"""onnxruntime 1.0 or later. It falls back to the CPU without an error, so its profile must show what ran."""

import importlib
import json
import os
from typing import Any, List

from .....module_utils.core.types import JsonObject
from .....module_utils.operations.benchmark.types import ModelVariant
from .engine import WORKSPACE_BYTES, DeviceUnavailableError, Engine, Feed

TENSORRT, CUDA, CPU = "TensorrtExecutionProvider", "CUDAExecutionProvider", "CPUExecutionProvider"
PROVIDERS = {
    "cpu": [CPU],
    "cuda": [CUDA, CPU],
    "tensorrt_fp32": [TENSORRT, CUDA, CPU],
    "tensorrt_fp16": [TENSORRT, CUDA, CPU],
}


class OnnxruntimeEngine(Engine):
    def __init__(self, model: ModelVariant, device: str) -> None:
        super().__init__(model, device)
        self.library = importlib.import_module("onnxruntime")
        self.version = tuple(int(part) for part in self.library.__version__.split(".")[:2])
        self.providers = PROVIDERS[device]
        if self.providers[0] not in self.library.get_available_providers():
            name = "CUDA" if device == "cuda" else "TensorRT"
            raise DeviceUnavailableError(f"This onnxruntime was built without {name}.")

    def load_model(self, feed: Feed) -> None:
        options = self.library.SessionOptions()
        options.enable_profiling = True
        fp16 = self.device == "tensorrt_fp16"
        with self.translate_load_errors():
            if self.version >= (1, 8):
                trt_options = {"trt_fp16_enable": str(fp16), "trt_max_workspace_size": str(WORKSPACE_BYTES)}
                provider_options = [trt_options if name == TENSORRT else {} for name in self.providers]
                self.session = self.library.InferenceSession(
                    self.model["path"], options, providers=self.providers, provider_options=provider_options
                )
            else:
                self.session = self._create_legacy_session(options, fp16)
        if hasattr(self.session, "disable_fallback"):
            self.session.disable_fallback()

    def _create_legacy_session(self, options: Any, fp16: bool) -> Any:
        if fp16 and self.version < (1, 4):
            raise DeviceUnavailableError("FP16 in TensorRT is unreliable before onnxruntime 1.4.")
        os.environ["ORT_TENSORRT_FP16_ENABLE"] = str(int(fp16))
        os.environ["ORT_TENSORRT_MAX_WORKSPACE_SIZE"] = str(WORKSPACE_BYTES)
        try:
            return self.library.InferenceSession(self.model["path"], options, providers=self.providers)
        except TypeError:  # 1.0 takes its providers afterwards
            session = self.library.InferenceSession(self.model["path"], options)
            session.set_providers(self.providers)
            return session

    def run_inference(self, feed: Feed) -> List[Any]:
        return self.session.run(None, feed)

    def warm_up(self, feed: Feed) -> List[str]:
        super().warm_up(feed)
        # This also ends the profiling, which would slow the timed runs down.
        with open(self.session.end_profiling()) as profile:
            return list_profiled_devices(json.load(profile), self.device)


def list_profiled_devices(events: List[JsonObject], device: str) -> List[str]:
    used_providers = {
        event["args"]["provider"]
        for event in events
        if "provider" in event.get("args", {}) and not event["args"].get("op_name", "").startswith("Memcpy")
    }
    expected = PROVIDERS[device][0]
    if expected not in used_providers and device != "cpu":
        raise DeviceUnavailableError(f"onnxruntime assigned no part of the model to its {expected}.")
    names = {TENSORRT: device, CUDA: "cuda", CPU: "cpu"}
    return [name for provider, name in names.items() if provider in used_providers] or ["cpu"]
