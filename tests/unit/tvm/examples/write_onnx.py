"""write_onnx.py DIRECTORY: valid and invalid ONNX models with seeded weights, and onnxruntime's output for one."""

import sys
from pathlib import Path

import numpy
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper


class Graph:
    def __init__(self, seed=0):
        self.rng, self.nodes, self.weights = numpy.random.RandomState(seed), [], []

    def add_constant(self, array):
        self.weights.append(numpy_helper.from_array(numpy.asarray(array), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def add_weight(self, *shape, low=-0.5):
        return self.add_constant(self.rng.uniform(low, low + 1, shape).astype("float32"))

    def add_node(self, operator, *inputs, output_count=1, **attributes):
        outputs = [f"{operator.lower()}{len(self.nodes)}_{index}" for index in range(output_count)]
        self.nodes.append(helper.make_node(operator, inputs, outputs, **attributes))
        return outputs if output_count > 1 else outputs[0]

    def save(self, path, inputs, outputs):
        """Write the model to `path`. `outputs` maps names to types, and `inputs` to types and shapes."""
        graph = helper.make_graph(
            self.nodes,
            "graph",
            [helper.make_tensor_value_info(name, *kind) for name, kind in inputs.items()],
            [helper.make_tensor_value_info(name, kind, None) for name, kind in outputs.items()],
            self.weights,
        )
        onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]), path)


def write_classifier(path, seed):
    """Write a model whose batch size is dynamic, as an exported model's usually is."""
    graph = Graph(seed)
    features = graph.add_node("Conv", "image", graph.add_weight(16, 3, 3, 3), pads=[1] * 4)
    statistics = [
        graph.add_weight(16),
        graph.add_weight(16),
        graph.add_weight(16),
        graph.add_weight(16, low=0.5),
    ]
    features = graph.add_node("Relu", graph.add_node("BatchNormalization", features, *statistics))
    features = graph.add_node("MaxPool", features, kernel_shape=[2, 2], strides=[2, 2])
    scores = graph.add_node(
        "Gemm",
        graph.add_node("Flatten", features),
        graph.add_weight(10, 1024),
        graph.add_weight(10),
        transB=1,
    )
    graph.save(path, {"image": (TensorProto.FLOAT, ["batch", 3, 16, 16])}, {scores: TensorProto.FLOAT})


def write_mixed_model(path):
    """Write a model with two inputs, outputs of several types, and a kernel for every branch of the schedule."""
    graph, float32, int64 = Graph(), TensorProto.FLOAT, TensorProto.INT64
    x = graph.add_node(
        "Conv", "image/0", graph.add_weight(12, 1, 3, 3), group=12, strides=[2, 2], pads=[1] * 4
    )
    x = graph.add_node("PRelu", x, graph.add_weight(12, 1, 1))
    x = graph.add_node("Conv", x, graph.add_weight(18, 4, 1, 1), graph.add_weight(18), group=3)
    x = graph.add_node("Resize", x, "", graph.add_constant(numpy.float32([1, 1, 2, 2])), mode="nearest")
    x = graph.add_node("Concat", graph.add_node("Sigmoid", x), graph.add_node("Tanh", x), axis=1)
    x = graph.add_node("AveragePool", x, kernel_shape=[3, 3], pads=[1] * 4)
    rows = graph.add_node("Reshape", x, graph.add_constant(numpy.int64([36, -1])))
    scores = graph.add_node("MatMul", graph.add_node("Gather", rows, "rows"), graph.add_weight(900, 7))
    top_scores, indices = graph.add_node("TopK", scores, graph.add_constant(numpy.int64([3])), output_count=2)
    outputs = {
        graph.add_node("Softmax", rows): float32,
        graph.add_node("GlobalAveragePool", x): float32,
        top_scores: float32,
        indices: int64,
        graph.add_node("ArgMax", scores, axis=1): int64,
        graph.add_node("Greater", scores, graph.add_constant(numpy.float32(0))): TensorProto.BOOL,
    }
    graph.save(path, {"image/0": (float32, [1, 12, 30, 30]), "rows": (int64, [5])}, outputs)


def write_single_operator(path, operator):
    graph = Graph()
    graph.save(path, {"x": (TensorProto.FLOAT, [4, 4])}, {graph.add_node(operator, "x"): TensorProto.FLOAT})


if __name__ == "__main__":
    directory = Path(sys.argv[1])
    write_classifier(directory / "digits.onnx", seed=1)
    write_classifier(directory / "retrained.onnx", seed=2)
    write_mixed_model(directory / "mixed.onnx")
    write_single_operator(directory / "relu.onnx", "Relu")
    # onnxruntime supports the first and TVM does not. Neither supports the second.
    write_single_operator(directory / "determinant.onnx", "Det")
    write_single_operator(directory / "invented.onnx", "Frobnicate")
    (directory / "corrupt.onnx").write_bytes((directory / "digits.onnx").read_bytes()[:9000])
    image = numpy.random.RandomState(3).standard_normal((1, 3, 16, 16)).astype("float32")
    image.tofile(directory / "image.bin")
    onnxruntime.InferenceSession(directory / "digits.onnx").run(None, {"image": image})[0].tofile(
        directory / "scores.bin"
    )
