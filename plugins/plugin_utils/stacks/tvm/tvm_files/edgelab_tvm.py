"""Runs the models that TVM has compiled for this board.

>>> model = edgelab_tvm.load("resnet18")
>>> (scores,) = model.run([picture])
"""

# It stays valid Python 3.6.
# ruff: noqa: B905, UP006, UP007, UP035

import ctypes
import json
import os
import threading
import weakref
from pathlib import Path
from typing import Any, List, NamedTuple, Sequence, Tuple, Union

# Not sys.prefix, which is the user's own in a venv that is layered on the shared one.
PREFIX = Path(__file__).resolve().parents[3] / "opt/tvm"
_TYPE_CODES = {0: "int", 1: "uint", 2: "float"}
_BOOL_CODE = 6


class Tensor(NamedTuple):
    data: bytearray
    shape: Tuple[int, ...]
    dtype: str


class _DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.c_void_p),
        ("byte_offset", ctypes.c_uint64),
    )

    def memory(self) -> memoryview:
        size = (self.bits + 7) // 8
        for length in self.shape[: self.ndim]:
            size *= length
        return memoryview((ctypes.c_char * size).from_address((self.data or 0) + self.byte_offset)).cast("B")

    def copy(self) -> Tensor:
        is_bool = self.code == _BOOL_CODE or self.bits == 1
        dtype = "bool" if is_bool else f"{_TYPE_CODES[self.code]}{self.bits}"
        return Tensor(bytearray(self.memory()), tuple(self.shape[: self.ndim]), dtype)


# Global, since a model's library looks the runtime's functions up by name.
_runtime = ctypes.CDLL(str(PREFIX / "lib/libtvm_runtime.so"), ctypes.RTLD_GLOBAL)
_runtime.edgelab_tvm_error.restype = ctypes.c_char_p


def _function(name: str, result: Any, *arguments: Any) -> Any:
    def check(value: Any, *_: Any) -> Any:
        if value < 0 if result is ctypes.c_int else not value:
            raise RuntimeError(_runtime.edgelab_tvm_error().decode("utf-8", "replace").strip())
        return value

    function = ctypes.CFUNCTYPE(result, *arguments)(("edgelab_tvm_" + name, _runtime))
    function.errcheck = check
    return function


_load = _function("load", ctypes.c_void_p, ctypes.c_char_p)
_input = _function("input", ctypes.POINTER(_DLTensor), ctypes.c_void_p, ctypes.c_int)
_run = _function("run", ctypes.c_int, ctypes.c_void_p)
_output = _function("output", ctypes.POINTER(_DLTensor), ctypes.c_void_p, ctypes.c_int)
_use_threads = _function("use_threads", ctypes.c_int, ctypes.c_int)


class Model:
    """`inputs` and `outputs` list each tensor's name, shape and dtype."""

    def __init__(self, folder: Union[str, Path]) -> None:
        description = json.loads(Path(folder, "model.json").read_text("utf-8"))
        self.name, self.inputs, self.outputs = (description[key] for key in ("name", "inputs", "outputs"))
        # The loader knows a library by its path, and would take an upgraded model for the one it has.
        self._handle = _load(os.fsencode(os.path.realpath(folder)))
        self._lock = threading.Lock()
        weakref.finalize(self, _runtime.edgelab_tvm_free, ctypes.c_void_p(self._handle)).atexit = False

    def run(self, arrays: Sequence[Any]) -> List[Any]:
        """From one array for each input to a numpy array for each output."""
        import numpy  # an armhf board may have none

        self._require_count(arrays)
        buffers = []
        for wanted, array in zip(self.inputs, map(numpy.asarray, arrays)):
            if list(array.shape) != wanted["shape"]:
                raise ValueError(
                    f"{wanted['name']} has to have the shape {wanted['shape']}, not {list(array.shape)}."
                )
            buffers.append(array.astype(wanted["dtype"], casting="same_kind", copy=False).tobytes())
        return [
            numpy.frombuffer(data, dtype).reshape(shape) for data, shape, dtype in self.run_bytes(buffers)
        ]

    def run_bytes(self, buffers: Sequence[Any]) -> List[Tensor]:
        """The same without numpy, from bytes or array.array objects that hold each input's values in its dtype."""
        self._require_count(buffers)
        with self._lock:
            for index, buffer in enumerate(buffers):
                given, memory = memoryview(buffer).cast("B"), _input(self._handle, index).contents.memory()
                if len(given) != len(memory):
                    raise ValueError(
                        f"{self.inputs[index]['name']} takes {len(memory)} bytes, not {len(given)}."
                    )
                memory[:] = given
            return [_output(self._handle, index).contents.copy() for index in range(_run(self._handle))]

    def _require_count(self, given: Sequence[Any]) -> None:
        if not isinstance(given, (list, tuple)) or len(given) != len(self.inputs):
            names = ", ".join(each["name"] for each in self.inputs)
            raise ValueError(f"{self.name} takes a list with one item for each of its inputs: {names}.")


def names() -> List[str]:
    return sorted(folder.name for folder in PREFIX.glob("models/*"))


def load(name: str) -> Model:
    if name not in names():
        raise LookupError(f"This board has no model {name!r}. It has: {', '.join(names()) or 'none'}.")
    return Model(PREFIX / "models" / name)


def use_threads(count: int = 0) -> int:
    """This thread's runs use `count` cores, fastest first. 0, the default, is the big ones. Returns the number."""
    return _use_threads(count)
