---
# Generated from ../meta/argument_specs.yml, where the role reads its defaults. They are comments here,
# so that the role can tell an unset variable, which changes nothing, from an explicit value.

# The complete list of models. Each is an ONNX file on the controller with its weights inside, or a
# dictionary with `file` for ONNX, or with `symbol` and `params` for an MXNet checkpoint. The
# optional keys are `name`, `inputs` and `tolerance`. `inputs` gives each input's shape, and is
# required for MXNet and for dynamic dimensions. `tolerance` is the allowed difference relative to
# the output's largest value, and is 0.001 by default. MXNet needs float32 inputs and an x86-64
# host.
# tvm_cross_models: []

# Either `"0.27"`, or `"0.19"`, which is always built from source.
# tvm_cross_version: "0.27"

# LLVM's name of the CPU that models are compiled for. The default is `cortex-a72` on an RK3399,
# `cortex-a15` on one with armhf, and `generic` elsewhere.
tvm_cross_cpu:

# The glibc version that the toolchain links against, in quotes. It must not be newer than the
# board's.
# tvm_cross_glibc: "2.17"

# Whether to build the host's compiler instead of using the official wheel. The source variables
# imply it. These builds have run only on stand-ins for TVM's source.
# tvm_cross_from_source: false

# A git URL of a fork, or a source archive with its submodules, as a file on the controller or a
# URL.
tvm_cross_source:

# The tag, branch or commit of TVM to build instead of the default one.
tvm_cross_source_ref:

# The SHA-256 checksum of `tvm_cross_source`. It is required for a URL.
tvm_cross_source_sha256:
