---
all:
  vars:
    boards_stacks: [tensorrt]
    # They have no GPU, so the smoke tests only load each stack, and report the device none.
    boards_device: cpu
    boards_build_swap: 0
    swap_size: 0
    # The fake PyTorch links no system libraries.
    torch2trt_torch_packages: []
boards:
  hosts:
    nano:
      rig_board: nano
build_hosts:
  hosts:
    workstation:
      rig_board: generic
