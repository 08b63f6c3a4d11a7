---
boards:
  hosts:
    # Like a stock Firefly, it has no supported Python.
    firefly:
      rig_image: bullseye-arm64
      rig_python: none
  vars:
    rig_board: rk3399
    boards_stacks: [tvm]
    swap_size: 0
    base_packages: []
