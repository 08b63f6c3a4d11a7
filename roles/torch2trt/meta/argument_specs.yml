---
argument_specs:
  main:
    short_description: Install torch2trt
    description: >-
      Installs the torch2trt that suits the board's PyTorch and TensorRT. The build repairs its use of
      C(collections.Sequence), its nested stride and padding arguments, and an unused import of torchvision.
      It also installs the stack C(tensorrt), and the stack C(torch) unless a C(torch2trt_torch) variable
      selects a PyTorch without torchvision.
    options:
      torch2trt_torch_wheel:
        description: >-
          Your own CUDA build of PyTorch, as a file on the controller or a URL.
        type: str
      torch2trt_torch_wheel_sha256:
        description: >-
          The SHA-256 checksum of C(torch2trt_torch_wheel). It is required for a URL.
        type: str
      torch2trt_torch_index:
        description: >-
          A package index that has a CUDA build of C(torch2trt_torch_version).
        type: str
      torch2trt_torch_version:
        description: >-
          PyTorch's version, in quotes. A Jetson takes it from the catalogue, and another machine from PyPI.
        type: str
      torch2trt_torch_packages:
        description: >-
          The Debian packages that this PyTorch needs. The default is OpenBLAS, OpenMP and Open MPI on a
          Jetson, and none elsewhere.
        type: list
        elements: str
      torch2trt_plugins:
        description: >-
          Whether to compile the PyTorch plugins too, as C(setup.py --plugins) does. The separate cmake
          library of plugins is not built. It is unknown whether they compile with TensorRT 10.
        type: bool
        default: false
      torch2trt_source:
        description: >-
          A git URL of a fork of torch2trt, or a source archive as a file on the controller or a URL.
        type: str
      torch2trt_source_ref:
        description: >-
          The tag, branch or commit to build. It is required if the collection knows no revision for the
          board's TensorRT and PyTorch.
        type: str
      torch2trt_source_sha256:
        description: >-
          The SHA-256 checksum of C(torch2trt_source). It is required for a URL.
        type: str
