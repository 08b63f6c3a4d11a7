---
boards:
  hosts:
    builder: {rig_board: orin}
    helper1: {rig_board: orin}
    helper2: {rig_board: orin}
    helper3: {rig_board: orin}
  vars:
    boards_stacks: [nccl]
    boards_builder: builder
    # With one job it has less than a fifth of the speed, so it compiles nothing, as in a shelf of eight.
    boards_build_jobs: 1
    boards_build_swap: 0
    swap_size: 0
    base_packages: []
# These help whatever the build's estimate is, which depends on this machine's core count.
build_hosts:
  hosts:
    helper1:
    helper2:
    helper3:
