---
# Generated from ../meta/argument_specs.yml, where the role reads its defaults. They are comments here,
# so that the role can tell an unset variable, which changes nothing, from an explicit value.

# Your own CUDA build of PyTorch, as a file on the controller or a URL.
torch2trt_torch_wheel:

# The SHA-256 checksum of `torch2trt_torch_wheel`. It is required for a URL.
torch2trt_torch_wheel_sha256:

# A package index that has a CUDA build of `torch2trt_torch_version`.
torch2trt_torch_index:

# PyTorch's version, in quotes. A Jetson takes it from the catalogue, and another machine from PyPI.
torch2trt_torch_version:

# The Debian packages that this PyTorch needs. The default is OpenBLAS, OpenMP and Open MPI on a
# Jetson, and none elsewhere.
torch2trt_torch_packages:

# Whether to compile the PyTorch plugins too, as `setup.py --plugins` does. The separate cmake
# library of plugins is not built. It is unknown whether they compile with TensorRT 10.
# torch2trt_plugins: false

# A git URL of a fork of torch2trt, or a source archive as a file on the controller or a URL.
torch2trt_source:

# The tag, branch or commit to build. It is required if the collection knows no revision for the
# board's TensorRT and PyTorch.
torch2trt_source_ref:

# The SHA-256 checksum of `torch2trt_source`. It is required for a URL.
torch2trt_source_sha256:
