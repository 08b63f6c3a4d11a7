---
boards:
  hosts:
    # With no Python, root has to unpack one in /var/tmp.
    shared: {rig_board: generic, rig_python: none}
    plain: {rig_board: generic}
    odd: {rig_board: rk3399}
    odd2: {rig_board: rk3399}
    odd3: {rig_board: rk3399}
