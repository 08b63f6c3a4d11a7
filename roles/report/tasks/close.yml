---
- name: Fail each board that has an error
  edgelab.boards.board_step:
    step: close_run
  become: true
