---
# Only the hardware. The build scenario's harness sets the variables.
boards:
  hosts:
    rk1: {rig_board: rk3399}
    nano: {rig_board: nano, rig_python: "3.6"}
