---
boards:
  hosts:
    board:
  vars:
    rig_board: generic
    base_packages: []
    swap_size: 0
