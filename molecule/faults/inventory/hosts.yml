---
# Only the hardware. tests/fleet.py sets the boards' variables.
boards:
  hosts:
    nano: {rig_board: nano, rig_python: "3.6"}
    spare: {rig_board: nano, rig_python: "3.6"}
    orin: {rig_board: orin}
    firefly: {rig_board: rk3399}
    plain: {rig_board: generic}
