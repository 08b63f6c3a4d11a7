---
argument_specs:
  main:
    short_description: Install NCCL
    description: >-
      Builds NCCL for the board's CUDA and GPU, into /opt/edgelab/venv/opt/nccl. Upstream's NCCL does not run
      on a Jetson, which lacks a complete NVML, so there it serves only for compiling and linking. It does not
      give PyTorch an NCCL backend, and no other stack needs it.
    options:
      nccl_version:
        description: >-
          The version, in quotes. The default suits the board's CUDA, and an incompatible version is refused.
        type: str
      nccl_source:
        description: >-
          A git URL of a fork of NCCL, or a source archive as a file on the controller or a URL.
        type: str
      nccl_source_ref:
        description: >-
          The tag, branch or commit of NCCL to build instead of the default one.
        type: str
      nccl_source_sha256:
        description: >-
          The SHA-256 checksum of C(nccl_source). It is required for a URL.
        type: str
      nccl_make_variables:
        description: >-
          Variables for NCCL's Makefile, as a dictionary or as C(NAME=value) words. In 2.22, C(ONLY_FUNCS)
          restricts the kernels and makes the build much shorter.
        type: raw
        default: {}
      nccl_prove_all_reduce:
        description: >-
          Whether the smoke test runs an all-reduce on the GPU, or only loads the library. By default it runs
          one, except on a Jetson or with C(boards_device=cpu).
        type: bool
