---
# Generated from ../meta/argument_specs.yml, where the role reads its defaults. They are comments here,
# so that the role can tell an unset variable, which changes nothing, from an explicit value.

# The device to use: `auto`, `gpu` or `cpu`. The default follows `boards_device`.
torch_build_device:

# PyTorch's version, in quotes. The default is the catalogue's first choice for the board.
torch_build_version:

# Your own wheel of PyTorch, as a file on the controller or a URL.
torch_build_wheel:

# The SHA-256 checksum of `torch_build_wheel`. It is required for a URL.
torch_build_wheel_sha256:

# A package index that has a wheel of `torch_build_version` for the board.
torch_build_index:

# The Debian packages that this PyTorch needs. The default comes from the catalogue. For your own
# wheel on a Jetson, it is OpenBLAS, OpenMP and Open MPI.
torch_build_packages:

# Your own wheel of torchvision, as a file on the controller or a URL.
torch_build_vision_wheel:

# The SHA-256 checksum of `torch_build_vision_wheel`. It is required for a URL.
torch_build_vision_wheel_sha256:

# A package index whose newest torchvision matches this PyTorch.
torch_build_vision_index:

# Whether to build torchvision even if a wheel exists. A build has no video decoders.
# torch_build_vision_from_source: false

# A git URL of a fork of torchvision, or a source archive as a file on the controller or a URL.
torch_build_vision_source:

# The tag, branch or commit of torchvision to build instead of the default one.
torch_build_vision_source_ref:

# The SHA-256 checksum of `torch_build_vision_source`. It is required for a URL.
torch_build_vision_source_sha256:
