---
boards:
  hosts:
    # The tests check that the report omits this name.
    quokka-desk7:
      rig_board: nano
      rig_python: "3.6"
    orin:
      rig_board: orin
    rk3399:
      rig_board: rk3399
