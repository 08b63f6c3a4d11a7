---
# Generated from ../meta/argument_specs.yml, where the role reads its defaults. They are comments here,
# so that the role can tell an unset variable, which changes nothing, from an explicit value.

# The device to use: `tensorrt`, `cuda`, `cpu`, `gpu` or `auto`. The default follows
# `boards_device`.
paddle_build_device:

# The version or its tag, in quotes, such as `2.4.2` or `v2.0.0-alpha0`. The default suits the
# board. A version that does not support the board's Python, CUDA or TensorRT is refused. 3.1 is
# reported not to compile for a Jetson's GPU.
paddle_build_version:

# Your own wheel of Paddle, as a file on the controller or a URL.
paddle_build_wheel:

# The SHA-256 checksum of `paddle_build_wheel`. It is required for a URL.
paddle_build_wheel_sha256:

# A package index that has a wheel of Paddle for the board.
paddle_build_index:

# Whether to build even if a prebuilt wheel suits the board. Only a build provides the C++ library,
# in /opt/edgelab/venv/opt/paddle. The source, NCCL and define variables imply it. A GPU build of
# 3.0 takes about 10 hours on an Orin Nano.
# paddle_build_from_source: false

# A git URL of a fork of Paddle, or a source archive as a file on the controller or a URL.
paddle_build_source:

# The tag, branch or commit of Paddle to build instead of the default one.
paddle_build_source_ref:

# The SHA-256 checksum of `paddle_build_source`. It is required for a URL.
paddle_build_source_sha256:

# Whether to build Paddle with NCCL, which a single GPU never needs. To install NCCL's library too,
# add the stack `nccl`.
# paddle_build_nccl: false

# Variables for Paddle's cmake, as a dictionary or as `NAME=value` words. They override the role's
# own.
# paddle_build_defines: {}

# Further Debian packages for the board that builds Paddle.
# paddle_build_packages: []
