---
# Generated from ../meta/argument_specs.yml, where the role reads its defaults. They are comments here,
# so that the role can tell an unset variable, which changes nothing, from an explicit value.

# The version, in quotes. The default suits the board's CUDA, and an incompatible version is
# refused.
nccl_version:

# A git URL of a fork of NCCL, or a source archive as a file on the controller or a URL.
nccl_source:

# The tag, branch or commit of NCCL to build instead of the default one.
nccl_source_ref:

# The SHA-256 checksum of `nccl_source`. It is required for a URL.
nccl_source_sha256:

# Variables for NCCL's Makefile, as a dictionary or as `NAME=value` words. In 2.22, `ONLY_FUNCS`
# restricts the kernels and makes the build much shorter.
# nccl_make_variables: {}

# Whether the smoke test runs an all-reduce on the GPU, or only loads the library. By default it
# runs one, except on a Jetson or with `boards_device=cpu`.
nccl_prove_all_reduce:
