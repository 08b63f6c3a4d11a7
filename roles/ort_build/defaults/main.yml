---
# Generated from ../meta/argument_specs.yml, where the role reads its defaults. They are comments here,
# so that the role can tell an unset variable, which changes nothing, from an explicit value.

# The device to use: `tensorrt`, `cuda`, `cpu`, `gpu` or `auto`. The default follows
# `boards_device`.
ort_build_device:

# The version, in quotes. The default suits the board, and a version that cannot be built for it is
# refused.
ort_build_version:

# A wheel of your own, as a file on the controller or a URL. End a URL that lacks the wheel's name
# with `#name=` and that name.
ort_build_wheel:

# The SHA-256 checksum of `ort_build_wheel`. A URL needs it, here or as `#sha256=`.
ort_build_wheel_sha256:

# A package index to take the wheel from. The first match is kept until the version changes.
ort_build_index:

# Whether to build even if a prebuilt wheel suits the board. Only a build provides the C library and
# headers, in /opt/edgelab/venv/opt/onnxruntime. The source, debug, define, argument and dependency
# variables imply it.
# ort_build_from_source: false

# A git URL of a fork, or a source archive with its submodules, as a file on the controller or a
# URL. Set `ort_build_version` to its version.
ort_build_source:

# A tag or commit to build, in place of the version's tag.
ort_build_source_ref:

# The SHA-256 checksum of `ort_build_source`. It is required for a URL.
ort_build_source_sha256:

# Whether the build prints every node's inputs and outputs, which slows inference. Newer versions
# print the values only with `ORT_DEBUG_NODE_IO_DUMP_OUTPUT_DATA=1` or its `INPUT` counterpart in
# the environment.
# ort_build_debug_nodes: false

# cmake variables, as a dictionary or as `NAME=value` words. They override the role's own. A GPU
# build omits flash attention, which speeds up only transformers in half precision and is a large
# part of the build's time. `onnxruntime_USE_FLASH_ATTENTION=ON` compiles it.
# ort_build_defines: {}

# Further arguments for upstream's `build.sh`, as a list or one string. Those that the role decides,
# such as `--parallel`, are refused.
# ort_build_arguments: []

# Whether the build uses the board's own protobuf, Eigen and other libraries, as a distribution's
# patched source expects. Put their headers in `ort_build_packages` and the libraries in
# `base_packages`. The controller then prefetches no dependency.
# ort_build_system_dependencies: false

# Further Debian packages for the board that builds onnxruntime.
# ort_build_packages: []
