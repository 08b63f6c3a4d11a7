---
boards:
  hosts:
    # One for each side.
    collection:
    pyinfra:
    mitogen:
  vars:
    rig_board: nano
    rig_image: bullseye-arm64-stock
    boards_stacks: [onnxruntime]
    # The simulated Jetson has no GPU.
    ort_build_device: cpu
    boards_performance: max
    boards_students: [student]
    swap_size: 64M
