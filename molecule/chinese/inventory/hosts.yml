---
boards:
  hosts:
    # Python 3.6 takes file names' encoding from the locale.
    nano: {rig_board: nano, rig_python: "3.6"}
    orin: {rig_board: orin}
