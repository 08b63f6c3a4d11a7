"""The engines' base class. This package runs on a board, in the shared venv, on Python 3.6 or later."""

import contextlib
import os
from typing import Any, Dict, Iterator, List

from .....module_utils.operations.benchmark.types import ModelVariant

# Arrays by name, in the order of the model's inputs.
Feed = Dict[str, Any]
# The CPU and the GPU share the memory. TensorRT rejects a layer that has no kernel within this limit.
WORKSPACE_BYTES = max(1 << 28, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 16)


class DeviceUnavailableError(Exception):
    """The requested device is absent, or ran no part of the model."""


class UnsupportedModelError(Exception):
    """The engine cannot load this model."""


class Engine:
    """One model on one device. Each engine imports only its library, in `__init__`."""

    def __init__(self, model: ModelVariant, device: str) -> None:
        self.model = model
        self.device = device
        self.note = ""

    def load_model(self, feed: Feed) -> None:
        raise NotImplementedError

    def run_inference(self, feed: Feed) -> List[Any]:
        """Return the outputs for `feed`. Both are in CPU memory."""
        raise NotImplementedError

    def warm_up(self, feed: Feed) -> List[str]:
        """Load the model and run it once. Return the devices that ran it, in order of preference."""
        self.load_model(feed)
        self.run_inference(feed)
        return [self.device]

    @contextlib.contextmanager
    def translate_load_errors(self) -> Iterator[None]:
        """Attribute an error on the CPU to the model. On a GPU the device may be the cause, which is a failure."""
        try:
            yield
        except Exception as error:
            if self.device != "cpu":
                raise
            raise UnsupportedModelError(str(error)) from error
