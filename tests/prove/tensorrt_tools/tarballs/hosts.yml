---
boards:
  hosts:
    real:
      tensorrt_layout_tarball: "{{ real_tarball }}"
    old:
      rig_python: "3.6"
      tensorrt_layout_tarball: "{{ old_tarball }}"
      tensorrt_layout_extras: [uff, graphsurgeon]
  vars:
    rig_board: generic
    boards_stacks: [tensorrt]
    # They have no GPU, so the smoke test only imports the stack, and reports the device none.
    boards_device: cpu
    boards_build_swap: 0
    swap_size: 0
