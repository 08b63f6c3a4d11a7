---
# Generated from ../meta/argument_specs.yml, where the role reads its defaults. They are comments here,
# so that the role can tell an unset variable, which changes nothing, from an explicit value.

# cmake variables for the parser, as a dictionary or as `NAME=value` words.
# onnx_tensorrt_defines: {}

# cmake variables for protobuf and googletest.
# onnx_tensorrt_dependency_defines: {}

# The version of the Python package onnx to install in the shared venv, in quotes, such as `"1.4"`.
# By default, it is not installed.
onnx_tensorrt_python_onnx:

# The version of protobuf, in quotes. The default is 3.11.4 up to TensorRT 8.4, and 3.20.3 after
# that.
onnx_tensorrt_protobuf_version:

# Whether to build googletest too. The parser does not need it.
# onnx_tensorrt_googletest: true

# A git URL of a fork, or a source archive as a file on the controller or a URL. GitHub's archives
# omit the onnx submodule, so they need `onnx_tensorrt_onnx_source` too.
onnx_tensorrt_source:

# The tag, branch or commit to build. The default is upstream's branch for the board's TensorRT.
onnx_tensorrt_source_ref:

# The SHA-256 checksum of `onnx_tensorrt_source`. It is required for a URL.
onnx_tensorrt_source_sha256:

# A git URL of a fork of onnx, or a source archive as a file on the controller or a URL.
onnx_tensorrt_onnx_source:

# The tag, branch or commit of onnx to build instead of the default one.
onnx_tensorrt_onnx_source_ref:

# The SHA-256 checksum of `onnx_tensorrt_onnx_source`. It is required for a URL.
onnx_tensorrt_onnx_source_sha256:

# A git URL of a fork of protobuf, or a source archive as a file on the controller or a URL.
onnx_tensorrt_protobuf_source:

# The tag, branch or commit of protobuf to build instead of the default one.
onnx_tensorrt_protobuf_source_ref:

# The SHA-256 checksum of `onnx_tensorrt_protobuf_source`. It is required for a URL.
onnx_tensorrt_protobuf_source_sha256:

# A git URL of a fork of googletest, or a source archive as a file on the controller or a URL.
onnx_tensorrt_googletest_source:

# The tag, branch or commit of googletest to build instead of the default one.
onnx_tensorrt_googletest_source_ref:

# The SHA-256 checksum of `onnx_tensorrt_googletest_source`. It is required for a URL.
onnx_tensorrt_googletest_source_sha256:
