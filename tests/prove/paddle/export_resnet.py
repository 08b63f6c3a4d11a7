"""export_resnet.py DIRECTORY: timm's pretrained ResNet-18 as Paddle saves it, a photograph, and its scores.

The scores come from numpy alone, so they are independent of Paddle.
"""

import sys
from pathlib import Path

import numpy
import paddle
from huggingface_hub import hf_hub_download
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import load_file
from skimage import data

directory = Path(sys.argv[1])
weights = load_file(
    hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors", cache_dir=directory / "hub")
)


def extract_windows(planes, size, stride):
    padded = numpy.pad(planes, [(0, 0), *[(size // 2, size // 2)] * 2])
    return sliding_window_view(padded, (size, size), axis=(1, 2))[:, ::stride, ::stride]


def apply_layer(planes, convolution, norm, stride=1):
    kernel = weights[f"{convolution}.weight"]
    planes = numpy.tensordot(
        kernel, extract_windows(planes, kernel.shape[-1], stride), ([1, 2, 3], [0, 3, 4])
    )
    parts = ("weight", "bias", "running_mean", "running_var")
    scale, shift, mean, variance = (weights[f"{norm}.{part}"][:, None, None] for part in parts)
    return (planes - mean) / numpy.sqrt(variance + 1e-5) * scale + shift


def compute_scores(planes):
    planes = extract_windows(apply_layer(planes, "conv1", "bn1", 2).clip(0), 3, 2).max((3, 4))
    for stage in range(1, 5):
        for index in range(2):
            name, stride = f"layer{stage}.{index}", 2 if stage > 1 and index == 0 else 1
            inner = apply_layer(planes, f"{name}.conv1", f"{name}.bn1", stride).clip(0)
            if stride == 2:
                planes = apply_layer(planes, f"{name}.downsample.0", f"{name}.downsample.1", 2)
            planes = (planes + apply_layer(inner, f"{name}.conv2", f"{name}.bn2")).clip(0)
    return weights["fc.weight"] @ planes.mean((1, 2)) + weights["fc.bias"]


cat = data.chelsea()[38:262, 113:337] / 255
image = ((cat - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1).astype("float32")
numpy.savez(directory / "cat.npz", image=numpy.ascontiguousarray(image[None]), scores=compute_scores(image))

network = paddle.vision.models.resnet18()
for name, parameter in network.state_dict().items():
    value = weights[name.replace("._mean", ".running_mean").replace("._variance", ".running_var")]
    parameter.set_value(value.T if name == "fc.weight" else value)
network.eval()
paddle.jit.save(
    network, str(directory / "resnet18"), [paddle.static.InputSpec([1, 3, 224, 224], name="image")]
)
