---
argument_specs:
  main:
    short_description: Install TensorRT's tree and bindings
    description: >-
      Creates /opt/edgelab/tensorrt from JetPack's files or from NVIDIA's tarball, and puts the Python
      bindings into the shared venv. Before TensorRT 8.6, the venv's copy of C(tensorrt.nptype) is corrected
      for numpy 1.24. The smoke test builds a small engine and runs it.
    options:
      tensorrt_layout_tarball:
        description: >-
          NVIDIA's tarball of TensorRT 5.1 to 10, as a file on the controller or a URL. It must suit the
          machine's architecture, CUDA, cuDNN, glibc and Python. C(none) returns to the system's TensorRT.
        type: str
      tensorrt_layout_tarball_sha256:
        description: >-
          The SHA-256 checksum of C(tensorrt_layout_tarball). It is required for a URL.
        type: str
      tensorrt_layout_keep:
        description: >-
          The versions from earlier tarballs that stay installed beside the active one. By default all stay,
          and C([]) removes all.
        type: list
        elements: str
      tensorrt_layout_extras:
        description: >-
          Further wheels to install from the tarball: C(uff), C(graphsurgeon) and C(onnx_graphsurgeon). The
          first two also install TensorFlow.
        type: list
        elements: str
        default: []
      tensorrt_layout_tensorflow:
        description: >-
          The requirement for that TensorFlow. The default is 1.14.0 up to Python 3.7, and a release below
          2.16 after that.
        type: str
