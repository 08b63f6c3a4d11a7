---
boards:
  hosts:
    nano:
      rig_board: nano
      rig_python: "3.6"
      boards_stacks: [pycuda]
    orin:
      rig_board: orin
      boards_stacks: [pycuda, onnx_tensorrt]
  vars:
    # They have no GPU, so the smoke tests only import each stack, and report the device none.
    boards_device: cpu
    boards_build_swap: 0
    swap_size: 0
    # Optimising would take several times as long.
    pycuda_configure_arguments: --cxxflags=-O0,-g0
    onnx_tensorrt_dependency_defines:
      CMAKE_CXX_FLAGS_RELEASE: -O0 -DNDEBUG
    # Debian 12's.
    onnx_tensorrt_protobuf_version: "3.21.12"
