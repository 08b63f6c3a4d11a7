---
boards:
  hosts:
    # One for each side.
    collection:
    uv:
  vars:
    rig_board: generic
    rig_image: bullseye-arm64-stock
    python_env_packages: [torch, numpy, jupyterlab]
    base_packages: []
    swap_size: 0
