"""write_resnet.py DIRECTORY: timm's pretrained ResNet-18 as ONNX, an image, and onnxruntime's scores for it."""

import sys
from pathlib import Path

import numpy
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

directory, nodes = Path(sys.argv[1]), []
weights = load_file(
    hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors", cache_dir=directory / "hub")
)


def add_node(operator, *inputs, **attributes):
    nodes.append(helper.make_node(operator, inputs, [f"value{len(nodes)}"], **attributes))
    return nodes[-1].output[0]


def add_convolution(x, convolution, norm, stride=1):
    pad = weights[f"{convolution}.weight"].shape[-1] // 2
    x = add_node("Conv", x, f"{convolution}.weight", strides=[stride] * 2, pads=[pad] * 4)
    statistics = (f"{norm}.{part}" for part in ("weight", "bias", "running_mean", "running_var"))
    return add_node("BatchNormalization", x, *statistics)


x = add_node("Relu", add_convolution("image", "conv1", "bn1", 2))
x = add_node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
for block in (f"layer{layer}.{index}" for layer in range(1, 5) for index in range(2)):
    downsamples = f"{block}.downsample.0.weight" in weights
    y = add_node("Relu", add_convolution(x, f"{block}.conv1", f"{block}.bn1", 2 if downsamples else 1))
    y = add_convolution(y, f"{block}.conv2", f"{block}.bn2")
    residual = add_convolution(x, f"{block}.downsample.0", f"{block}.downsample.1", 2) if downsamples else x
    x = add_node("Relu", add_node("Add", y, residual))
scores = add_node(
    "Gemm", add_node("Flatten", add_node("GlobalAveragePool", x)), "fc.weight", "fc.bias", transB=1
)

graph = helper.make_graph(
    nodes,
    "resnet18",
    [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, 224, 224])],
    [helper.make_tensor_value_info(scores, TensorProto.FLOAT, [1, 1000])],
    [numpy_helper.from_array(array, name) for name, array in weights.items() if "num_batches" not in name],
)
path = directory / "resnet18.onnx"
onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]), path)
image = numpy.random.RandomState(1).standard_normal((1, 3, 224, 224)).astype("float32")
image.tofile(directory / "image.bin")
onnxruntime.InferenceSession(path).run(None, {"image": image})[0].tofile(directory / "scores.bin")
