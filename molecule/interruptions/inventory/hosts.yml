---
# Only the hardware. fleet.py sets the boards' other variables.
boards:
  hosts:
    nano: {rig_board: nano}
    firefly: {rig_board: rk3399}
    third: {rig_board: nano}
    fourth: {rig_board: nano}
    fifth: {rig_board: nano}
