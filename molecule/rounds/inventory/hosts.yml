---
# Only the hardware. The build scenario's harness sets the variables.
boards:
  hosts:
    rk1: {rig_board: rk3399}
    rk2: {rig_board: rk3399}
    rk3: {rig_board: rk3399}
