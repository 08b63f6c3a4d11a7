"""Writes source.onnx, a small convolution, so that a board without models still proves its runtime."""

import numpy
import onnx
from onnx import helper, numpy_helper

if __name__ == "__main__":
    weights = numpy.random.RandomState(0).standard_normal((8, 3, 3, 3)).astype("float32")
    graph = helper.make_graph(
        [helper.make_node("Conv", ["image", "weights"], ["features"], kernel_shape=[3, 3])],
        "selftest",
        [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 3, 18, 18])],
        [helper.make_tensor_value_info("features", onnx.TensorProto.FLOAT, [1, 8, 16, 16])],
        [numpy_helper.from_array(weights, "weights")],
    )
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]), "source.onnx"
    )
