---
- name: Find drift, and read the board's health
  edgelab.boards.board_step:
    step: audit
  become: true
  vars:
    python_env_hash_files: true
