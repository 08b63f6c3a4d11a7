---
boards:
  hosts:
    builder: {rig_board: orin}
    killed: {rig_board: orin}
    visited: {rig_board: orin}
    steady: {rig_board: orin}
  vars:
    boards_stacks: [nccl]
    boards_builder: builder
    boards_build_jobs: 1
    boards_build_swap: 0
    boards_keep_build_trees: true
    swap_size: 0
    base_packages: []
