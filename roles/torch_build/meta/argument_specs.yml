---
argument_specs:
  main:
    short_description: Install PyTorch and torchvision
    description: >-
      Installs the stack C(torch), which is a prebuilt PyTorch for the board's GPU and the matching
      torchvision. Where no trusted wheel of torchvision exists, one board of each class builds it. The smoke
      test runs a convolution and C(torchvision.ops.nms).
    options:
      torch_build_device:
        description: >-
          The device to use: C(auto), C(gpu) or C(cpu). The default follows C(boards_device).
        type: str
      torch_build_version:
        description: >-
          PyTorch's version, in quotes. The default is the catalogue's first choice for the board.
        type: str
      torch_build_wheel:
        description: >-
          Your own wheel of PyTorch, as a file on the controller or a URL.
        type: str
      torch_build_wheel_sha256:
        description: >-
          The SHA-256 checksum of C(torch_build_wheel). It is required for a URL.
        type: str
      torch_build_index:
        description: >-
          A package index that has a wheel of C(torch_build_version) for the board.
        type: str
      torch_build_packages:
        description: >-
          The Debian packages that this PyTorch needs. The default comes from the catalogue. For your own
          wheel on a Jetson, it is OpenBLAS, OpenMP and Open MPI.
        type: list
        elements: str
      torch_build_vision_wheel:
        description: >-
          Your own wheel of torchvision, as a file on the controller or a URL.
        type: str
      torch_build_vision_wheel_sha256:
        description: >-
          The SHA-256 checksum of C(torch_build_vision_wheel). It is required for a URL.
        type: str
      torch_build_vision_index:
        description: >-
          A package index whose newest torchvision matches this PyTorch.
        type: str
      torch_build_vision_from_source:
        description: >-
          Whether to build torchvision even if a wheel exists. A build has no video decoders.
        type: bool
        default: false
      torch_build_vision_source:
        description: >-
          A git URL of a fork of torchvision, or a source archive as a file on the controller or a URL.
        type: str
      torch_build_vision_source_ref:
        description: >-
          The tag, branch or commit of torchvision to build instead of the default one.
        type: str
      torch_build_vision_source_sha256:
        description: >-
          The SHA-256 checksum of C(torch_build_vision_source). It is required for a URL.
        type: str
