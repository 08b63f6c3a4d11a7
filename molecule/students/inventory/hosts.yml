---
boards:
  hosts:
    nano:
      rig_board: nano
      rig_python: "3.6"
      boards_student_devices: [gpio, i2c, spi, serial, camera, audio]
      base_desktop: false
    board-01:
      rig_board: generic
      rig_image: trixie-amd64
      boards_stacks: [onnxruntime]
      python_env_packages: [jupyterlab]
  vars:
    boards_device: cpu
    swap_size: 0
