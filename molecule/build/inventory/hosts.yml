---
# Only the hardware. tests/harness.py sets the boards' variables.
boards:
  hosts:
    rk1: {rig_board: rk3399}
    rk2: {rig_board: rk3399, rig_apt: none}
    rk3: {rig_board: rk3399}
    nano1: {rig_board: nano, rig_python: "3.6", rig_memory: 700m}
    nano2: {rig_board: nano, rig_python: "3.6"}
build_hosts:
  hosts:
    helper: {rig_board: generic, rig_image: trixie-amd64, rig_apt: none}
