"""A fake of TVM 0.19's Python package, with its signatures. It compiles a network of one ReLU, to C."""

import contextlib
import ctypes
import math
import os
from pathlib import Path
from types import SimpleNamespace

library = ctypes.CDLL(os.path.join(os.environ["TVM_LIBRARY_PATH"], "libtvm.so"))
KERNEL = """
const char input_name[] = "{name}";
const long long shape[] = {{{shape}}};
const int rank = {rank};
void kernel(const float* x, float* y) {{ for (int i = 0; i < {count}; ++i) y[i] = x[i] > 0 ? x[i] : 0; }}
"""


def _create_target(target, host=None):
    assert library.is_triple(target["mtriple"].encode())
    return target


def _from_onnx(model, shape=None, dtype="float32", opset=None, freeze_params=True):
    assert [node.op_type for node in model.graph.node] == ["Relu"]
    return shape, {}


def _from_mxnet(symbol, shape=None, dtype="float32", arg_params=None, aux_params=None):
    assert symbol.name.startswith("relu") and arg_params == {}
    return shape, {}


def _build(ir_mod, target=None, params=None):
    assert os.environ["TOPHUB_LOCATION"] == "NONE"
    ((name, shape),) = ir_mod.items()
    code = KERNEL.format(name=name, shape=str(shape)[1:-1], rank=len(shape), count=math.prod(shape))

    def export_library(file_name, fcompile=None):
        Path("lib0.c").write_text(code)
        fcompile(file_name, ["lib0.c"])

    return SimpleNamespace(export_library=export_library)


target = SimpleNamespace(
    Target=_create_target, codegen=SimpleNamespace(llvm_get_cpu_archlist=lambda _: ["generic"])
)
transform = SimpleNamespace(PassContext=lambda opt_level: contextlib.nullcontext())
relay = SimpleNamespace(build=_build, frontend=SimpleNamespace(from_onnx=_from_onnx, from_mxnet=_from_mxnet))
