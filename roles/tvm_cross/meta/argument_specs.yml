---
argument_specs:
  main:
    short_description: Install TVM's runtime and compiled models
    description: >-
      Cross-compiles TVM's runtime and your models on a build host or the controller, for arm64 or armhf. It
      installs them in /opt/edgelab/venv/opt/tvm, and compares each model's output on the board with the
      host's. The controller needs no root for this, and changes only C(~/.cache/edgelab-boards).
    options:
      tvm_cross_models:
        description: >-
          The complete list of models. Each is an ONNX file on the controller with its weights inside, or a
          dictionary with C(file) for ONNX, or with C(symbol) and C(params) for an MXNet checkpoint. The
          optional keys are C(name), C(inputs) and C(tolerance). C(inputs) gives each input's shape, and is
          required for MXNet and for dynamic dimensions. C(tolerance) is the allowed difference relative to
          the output's largest value, and is 0.001 by default. MXNet needs float32 inputs and an x86-64 host.
        type: raw
        default: []
      tvm_cross_version:
        description: >-
          Either C("0.27"), or C("0.19"), which is always built from source.
        type: str
        default: "0.27"
      tvm_cross_cpu:
        description: >-
          LLVM's name of the CPU that models are compiled for. The default is C(cortex-a72) on an RK3399,
          C(cortex-a15) on one with armhf, and C(generic) elsewhere.
        type: str
      tvm_cross_glibc:
        description: >-
          The glibc version that the toolchain links against, in quotes. It must not be newer than the
          board's.
        type: str
        default: "2.17"
      tvm_cross_from_source:
        description: >-
          Whether to build the host's compiler instead of using the official wheel. The source variables imply
          it. These builds have run only on stand-ins for TVM's source.
        type: bool
        default: false
      tvm_cross_source:
        description: >-
          A git URL of a fork, or a source archive with its submodules, as a file on the controller or a URL.
        type: str
      tvm_cross_source_ref:
        description: >-
          The tag, branch or commit of TVM to build instead of the default one.
        type: str
      tvm_cross_source_sha256:
        description: >-
          The SHA-256 checksum of C(tvm_cross_source). It is required for a URL.
        type: str
