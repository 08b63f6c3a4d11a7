---
boards:
  hosts:
    nano:
      rig_board: nano
      boards_stacks: [onnxruntime, tensorrt]
      jetson_perf_fan: max
      ort_build_version: "1.9.0"
    orin:
      rig_board: orin
      boards_stacks: []
    # No Python, and no default route, like a board on a USB cable.
    firefly:
      rig_board: rk3399
      rig_python: none
      rig_apt: none
  vars:
    boards_stacks: [onnxruntime]
    boards_device: cpu
    boards_performance: max
    boards_students: [student]
    base_packages: [tree]
    swap_size: 32M
