---
boards:
  hosts:
    builder:
    second:
  vars:
    rig_board: orin
    rig_image: trixie-amd64
    boards_stacks: [onnxruntime]
    boards_builder: builder
    boards_build_swap: 0
    swap_size: 0
    boards_keep_build_trees: true
    ort_build_version: "1.21.0"
    # TensorRT's headers are in no registry.
    ort_build_device: cuda
    # Debian's tree takes every dependency from Debian's packages.
    ort_build_system_dependencies: true
    base_packages: [libcpuinfo0, libonnx1t64, libprotobuf32t64, libre2-11, pkgconf]
    ort_build_arguments:
      - --use_full_protobuf
      # The cuts in kernels. The contrib operators include every attention kernel.
      - --disable_contrib_ops
      - --disable_ml_ops
      - --disable_cuda_nhwc_ops
      - --disable_types=float8
    ort_build_defines:
      Protobuf_USE_STATIC_LIBS: "OFF"
      onnxruntime_DISABLE_ABSEIL: "ON"
      # Debian packages neither, so they are from NVIDIA's wheels.
      FETCHCONTENT_SOURCE_DIR_CUTLASS: /opt/wheels/cutlass_library/source
      FETCHCONTENT_SOURCE_DIR_CUDNN_FRONTEND: /opt/wheels
      CMAKE_PROJECT_INCLUDE: /opt/profile/launchers.cmake
      # The cuts in optimisation.
      CMAKE_C_FLAGS_RELEASE: -O0 -DNDEBUG
      CMAKE_CXX_FLAGS_RELEASE: -O0 -DNDEBUG
      CMAKE_CUDA_FLAGS_RELEASE: -O0 -Xcicc -O1 -Xptxas -O0 -DNDEBUG
    ort_build_packages:
      - libboost-dev
      - libcpuinfo-dev
      - libdlpack-dev
      - libeigen3-dev
      - libflatbuffers-dev
      - libhowardhinnant-date-dev
      - libmsgsl-dev
      - libonnx-dev
      - libprotobuf-dev
      - libre2-dev
      - libsafeint-dev
      - nlohmann-json3-dev
      - pkgconf
      - protobuf-compiler
      - pybind11-dev
      - time
      - zlib1g-dev
