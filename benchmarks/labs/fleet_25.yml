---
boards:
  hosts:
    nano-[001:025]:
  vars:
    rig_board: nano
    rig_image: bullseye-amd64-stock
    boards_stacks: [onnxruntime]
    # The simulated Jetsons have no GPU.
    ort_build_device: cpu
    boards_performance: max
    boards_students: [student]
    # The boards share one kernel, which supports fewer than 32 swap files.
    swap_size: 0
