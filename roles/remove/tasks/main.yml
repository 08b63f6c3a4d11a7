---
- name: Remove what is named
  edgelab.boards.board_step:
    step: remove
  become: true
