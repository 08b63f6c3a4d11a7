---
boards:
  hosts:
    nano: {rig_board: nano, rig_python: "3.6"}
    firefly: {rig_board: rk3399}
    isolated: {rig_board: generic, rig_apt: none}
    trixie: {rig_board: generic, rig_image: trixie-amd64}
