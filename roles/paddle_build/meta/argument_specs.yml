---
argument_specs:
  main:
    short_description: Install Paddle Inference
    description: >-
      Installs Paddle into the shared venv on a 64-bit system. The smoke test runs a small network, and for
      TensorRT requires Paddle's log to show an engine. Upstream does not support JetPack 6, so that build is
      unconfirmed, and JetPack 7 needs your own version or wheel.
    options:
      paddle_build_device:
        description: >-
          The device to use: C(tensorrt), C(cuda), C(cpu), C(gpu) or C(auto). The default follows
          C(boards_device).
        type: str
      paddle_build_version:
        description: >-
          The version or its tag, in quotes, such as C(2.4.2) or C(v2.0.0-alpha0). The default suits the
          board. A version that does not support the board's Python, CUDA or TensorRT is refused. 3.1 is
          reported not to compile for a Jetson's GPU.
        type: str
      paddle_build_wheel:
        description: >-
          Your own wheel of Paddle, as a file on the controller or a URL.
        type: str
      paddle_build_wheel_sha256:
        description: >-
          The SHA-256 checksum of C(paddle_build_wheel). It is required for a URL.
        type: str
      paddle_build_index:
        description: >-
          A package index that has a wheel of Paddle for the board.
        type: str
      paddle_build_from_source:
        description: >-
          Whether to build even if a prebuilt wheel suits the board. Only a build provides the C++ library, in
          /opt/edgelab/venv/opt/paddle. The source, NCCL and define variables imply it. A GPU build of 3.0
          takes about 10 hours on an Orin Nano.
        type: bool
        default: false
      paddle_build_source:
        description: >-
          A git URL of a fork of Paddle, or a source archive as a file on the controller or a URL.
        type: str
      paddle_build_source_ref:
        description: >-
          The tag, branch or commit of Paddle to build instead of the default one.
        type: str
      paddle_build_source_sha256:
        description: >-
          The SHA-256 checksum of C(paddle_build_source). It is required for a URL.
        type: str
      paddle_build_nccl:
        description: >-
          Whether to build Paddle with NCCL, which a single GPU never needs. To install NCCL's library too,
          add the stack C(nccl).
        type: bool
        default: false
      paddle_build_defines:
        description: >-
          Variables for Paddle's cmake, as a dictionary or as C(NAME=value) words. They override the role's
          own.
        type: raw
        default: {}
      paddle_build_packages:
        description: >-
          Further Debian packages for the board that builds Paddle.
        type: list
        elements: str
        default: []
