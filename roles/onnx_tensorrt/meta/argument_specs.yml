---
argument_specs:
  main:
    short_description: Install onnx-tensorrt
    description: >-
      Builds the ONNX parser for the board's TensorRT, with its own protobuf and googletest, into a private
      prefix. It also installs the stack C(tensorrt), but not upstream's Python backend. The smoke test builds
      an engine with this parser and runs it.
    options:
      onnx_tensorrt_defines:
        description: >-
          cmake variables for the parser, as a dictionary or as C(NAME=value) words.
        type: raw
        default: {}
      onnx_tensorrt_dependency_defines:
        description: >-
          cmake variables for protobuf and googletest.
        type: raw
        default: {}
      onnx_tensorrt_python_onnx:
        description: >-
          The version of the Python package onnx to install in the shared venv, in quotes, such as C("1.4").
          By default, it is not installed.
        type: str
      onnx_tensorrt_protobuf_version:
        description: >-
          The version of protobuf, in quotes. The default is 3.11.4 up to TensorRT 8.4, and 3.20.3 after that.
        type: str
      onnx_tensorrt_googletest:
        description: >-
          Whether to build googletest too. The parser does not need it.
        type: bool
        default: true
      onnx_tensorrt_source:
        description: >-
          A git URL of a fork, or a source archive as a file on the controller or a URL. GitHub's archives
          omit the onnx submodule, so they need C(onnx_tensorrt_onnx_source) too.
        type: str
      onnx_tensorrt_source_ref:
        description: >-
          The tag, branch or commit to build. The default is upstream's branch for the board's TensorRT.
        type: str
      onnx_tensorrt_source_sha256:
        description: >-
          The SHA-256 checksum of C(onnx_tensorrt_source). It is required for a URL.
        type: str
      onnx_tensorrt_onnx_source:
        description: >-
          A git URL of a fork of onnx, or a source archive as a file on the controller or a URL.
        type: str
      onnx_tensorrt_onnx_source_ref:
        description: >-
          The tag, branch or commit of onnx to build instead of the default one.
        type: str
      onnx_tensorrt_onnx_source_sha256:
        description: >-
          The SHA-256 checksum of C(onnx_tensorrt_onnx_source). It is required for a URL.
        type: str
      onnx_tensorrt_protobuf_source:
        description: >-
          A git URL of a fork of protobuf, or a source archive as a file on the controller or a URL.
        type: str
      onnx_tensorrt_protobuf_source_ref:
        description: >-
          The tag, branch or commit of protobuf to build instead of the default one.
        type: str
      onnx_tensorrt_protobuf_source_sha256:
        description: >-
          The SHA-256 checksum of C(onnx_tensorrt_protobuf_source). It is required for a URL.
        type: str
      onnx_tensorrt_googletest_source:
        description: >-
          A git URL of a fork of googletest, or a source archive as a file on the controller or a URL.
        type: str
      onnx_tensorrt_googletest_source_ref:
        description: >-
          The tag, branch or commit of googletest to build instead of the default one.
        type: str
      onnx_tensorrt_googletest_source_sha256:
        description: >-
          The SHA-256 checksum of C(onnx_tensorrt_googletest_source). It is required for a URL.
        type: str
