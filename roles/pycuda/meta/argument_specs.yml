---
argument_specs:
  main:
    short_description: Install PyCUDA
    description: >-
      Builds PyCUDA once for each Python and CUDA version. The smoke test compiles a kernel and runs it.
    options:
      pycuda_version:
        description: >-
          The version, in quotes. The default suits the board's Python and CUDA.
        type: str
      pycuda_configure_arguments:
        description: >-
          More arguments for pycuda's configure.py, such as C(--cuda-enable-gl).
        type: raw
        default: []
      pycuda_source:
        description: >-
          A git URL of a fork of PyCUDA, or a source archive as a file on the controller or a URL.
        type: str
      pycuda_source_ref:
        description: >-
          The tag, branch or commit of PyCUDA to build instead of the default one.
        type: str
      pycuda_source_sha256:
        description: >-
          The archive's SHA-256 checksum. It is required for a URL, and for a version that the collection does
          not know.
        type: str
      pycuda_wheel:
        description: >-
          Your own wheel of PyCUDA, as a file on the controller or a URL.
        type: str
      pycuda_wheel_sha256:
        description: >-
          The SHA-256 checksum of C(pycuda_wheel). It is required for a URL.
        type: str
      pycuda_index:
        description: >-
          A package index that has a wheel of PyCUDA for the board.
        type: str
