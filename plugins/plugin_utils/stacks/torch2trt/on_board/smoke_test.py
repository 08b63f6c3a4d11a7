"""Converts a network with torch2trt, and compares the engine's output with PyTorch's. For Python 3.6 and later.

The argument is JSON: {"device": "tensorrt" or "cpu", "plugins": true or false}. With "cpu" the GPU is not
used, and the packages are only imported.
"""

import importlib
import json
import sys
from typing import Any, Dict

# From Ampere on, both sides may compute convolutions with 10 bits of mantissa.
TOLERANCE = 0.02


def create_network(torch: Any, resizes: bool) -> Any:
    """Return a network that triggers both bugs that the build fixes: a stride that is a list, and a resize."""
    convolution = torch.nn.Conv2d(3, 4, kernel_size=3)
    convolution.stride, convolution.padding = [2, 2], [1, 1]
    layers = [convolution, torch.nn.ReLU()]
    if resizes:
        layers.append(torch.nn.Upsample(scale_factor=2))
    return torch.nn.Sequential(*layers).cuda().eval()


def convert_and_compare(torch: Any, torch2trt: Any, tensorrt_version: str) -> None:
    if not torch.cuda.is_available():
        sys.exit(
            "PyTorch could not start on the GPU. Check that the driver is loaded and that this user is in the "
            "groups video and render."
        )
    torch.manual_seed(0)
    # Before TensorRT 7.1, a resize requires a plugin.
    model = create_network(torch, resizes=[int(part) for part in tensorrt_version.split(".")[:2]] >= [7, 1])
    converted = torch2trt.torch2trt(model, [torch.randn(1, 3, 16, 16).cuda()])
    # A different image, so that an engine that returns the sample's output fails.
    image = torch.randn(1, 3, 16, 16).cuda()
    expected, actual = model(image), converted(image)
    if tuple(actual.shape) != tuple(expected.shape):
        sys.exit(f"The engine's output has the shape {tuple(actual.shape)}, not {tuple(expected.shape)}.")
    error = float(abs(actual - expected).detach().max())
    if not error < TOLERANCE:
        sys.exit(f"The engine's output differs from PyTorch's by {error}.")


def run_smoke_test(argument: Dict[str, Any]) -> Dict[str, str]:
    torch = importlib.import_module("torch")
    if torch.version.cuda is None:
        sys.exit(f"PyTorch {torch.__version__} is a CPU build. Set torch2trt_torch_wheel to a CUDA build.")
    tensorrt, torch2trt = importlib.import_module("tensorrt"), importlib.import_module("torch2trt")
    if argument["plugins"]:
        # torch2trt itself hides a failure to load them.
        importlib.import_module("torch2trt.plugins")
    if argument["device"] == "cpu":
        return {"device": "none"}
    convert_and_compare(torch, torch2trt, tensorrt.__version__)
    return {"device": "tensorrt"}


if __name__ == "__main__":
    print(json.dumps(run_smoke_test(json.loads(sys.argv[1]))))
