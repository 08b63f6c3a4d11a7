---
# Generated from ../meta/argument_specs.yml, where the role reads its defaults. They are comments here,
# so that the role can tell an unset variable, which changes nothing, from an explicit value.

# NVIDIA's tarball of TensorRT 5.1 to 10, as a file on the controller or a URL. It must suit the
# machine's architecture, CUDA, cuDNN, glibc and Python. `none` returns to the system's TensorRT.
tensorrt_layout_tarball:

# The SHA-256 checksum of `tensorrt_layout_tarball`. It is required for a URL.
tensorrt_layout_tarball_sha256:

# The versions from earlier tarballs that stay installed beside the active one. By default all stay,
# and `[]` removes all.
tensorrt_layout_keep:

# Further wheels to install from the tarball: `uff`, `graphsurgeon` and `onnx_graphsurgeon`. The
# first two also install TensorFlow.
# tensorrt_layout_extras: []

# The requirement for that TensorFlow. The default is 1.14.0 up to Python 3.7, and a release below
# 2.16 after that.
tensorrt_layout_tensorflow:
