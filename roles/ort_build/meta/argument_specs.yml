---
argument_specs:
  main:
    short_description: Install onnxruntime
    description: >-
      Installs onnxruntime into the shared venv. The smoke test runs a small network, checks its output, and
      reads from the profile which provider ran each node.
    options:
      ort_build_device:
        description: >-
          The device to use: C(tensorrt), C(cuda), C(cpu), C(gpu) or C(auto). The default follows
          C(boards_device).
        type: str
      ort_build_version:
        description: >-
          The version, in quotes. The default suits the board, and a version that cannot be built for it is
          refused.
        type: str
      ort_build_wheel:
        description: >-
          A wheel of your own, as a file on the controller or a URL. End a URL that lacks the wheel's name
          with C(#name=) and that name.
        type: str
      ort_build_wheel_sha256:
        description: >-
          The SHA-256 checksum of C(ort_build_wheel). A URL needs it, here or as C(#sha256=).
        type: str
      ort_build_index:
        description: >-
          A package index to take the wheel from. The first match is kept until the version changes.
        type: str
      ort_build_from_source:
        description: >-
          Whether to build even if a prebuilt wheel suits the board. Only a build provides the C library and
          headers, in /opt/edgelab/venv/opt/onnxruntime. The source, debug, define, argument and dependency
          variables imply it.
        type: bool
        default: false
      ort_build_source:
        description: >-
          A git URL of a fork, or a source archive with its submodules, as a file on the controller or a URL.
          Set C(ort_build_version) to its version.
        type: str
      ort_build_source_ref:
        description: >-
          A tag or commit to build, in place of the version's tag.
        type: str
      ort_build_source_sha256:
        description: >-
          The SHA-256 checksum of C(ort_build_source). It is required for a URL.
        type: str
      ort_build_debug_nodes:
        description: >-
          Whether the build prints every node's inputs and outputs, which slows inference. Newer versions
          print the values only with C(ORT_DEBUG_NODE_IO_DUMP_OUTPUT_DATA=1) or its C(INPUT) counterpart in
          the environment.
        type: bool
        default: false
      ort_build_defines:
        description: >-
          cmake variables, as a dictionary or as C(NAME=value) words. They override the role's own. A GPU build omits
          flash attention, which speeds up only transformers in half precision and is a large part of the
          build's time. C(onnxruntime_USE_FLASH_ATTENTION=ON) compiles it.
        type: raw
        default: {}
      ort_build_arguments:
        description: >-
          Further arguments for upstream's C(build.sh), as a list or one string. Those that the role decides,
          such as C(--parallel), are refused.
        type: raw
        default: []
      ort_build_system_dependencies:
        description: >-
          Whether the build uses the board's own protobuf, Eigen and other libraries, as a distribution's
          patched source expects. Put their headers in C(ort_build_packages) and the libraries in
          C(base_packages). The controller then prefetches no dependency.
        type: bool
        default: false
      ort_build_packages:
        description: >-
          Further Debian packages for the board that builds onnxruntime.
        type: list
        elements: str
        default: []
