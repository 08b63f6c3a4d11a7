---
# Generated from ../meta/argument_specs.yml, where the role reads its defaults. They are comments here,
# so that the role can tell an unset variable, which changes nothing, from an explicit value.

# The version, in quotes. The default suits the board's Python and CUDA.
pycuda_version:

# More arguments for pycuda's configure.py, such as `--cuda-enable-gl`.
# pycuda_configure_arguments: []

# A git URL of a fork of PyCUDA, or a source archive as a file on the controller or a URL.
pycuda_source:

# The tag, branch or commit of PyCUDA to build instead of the default one.
pycuda_source_ref:

# The archive's SHA-256 checksum. It is required for a URL, and for a version that the collection
# does not know.
pycuda_source_sha256:

# Your own wheel of PyCUDA, as a file on the controller or a URL.
pycuda_wheel:

# The SHA-256 checksum of `pycuda_wheel`. It is required for a URL.
pycuda_wheel_sha256:

# A package index that has a wheel of PyCUDA for the board.
pycuda_index:
