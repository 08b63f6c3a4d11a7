"""A fake setup.py. Like upstream's, it imports both packages and searches only JetPack's directories."""

import sys

import tensorrt
import torch
from setuptools import Extension, find_packages, setup

print("Building for PyTorch", torch.__version__, "and TensorRT", tensorrt.__version__)
extensions = []
if "--plugins" in sys.argv:
    sys.argv.remove("--plugins")
    jetpack = {
        "include_dirs": ["/usr/include/aarch64-linux-gnu"],
        "library_dirs": ["/usr/lib/aarch64-linux-gnu"],
    }
    extensions = [
        Extension("torch2trt.plugins", ["torch2trt/plugins/plugins.cpp"], libraries=["nvinfer"], **jetpack)
    ]

setup(name="torch2trt", version="0.4.0", packages=find_packages(), ext_modules=extensions)
