---
boards:
  hosts:
    nano-[001:200]:
  vars:
    rig_board: nano
    # A small venv, since 200 copies of a real stack would take 40 GB. fleet_100.yml has one.
    python_env_packages: [tqdm]
    boards_performance: max
    boards_students: [student]
    swap_size: 0
