---
- name: Check what the collection assumes about the board
  edgelab.boards.board_step:
    step: self_check
  become: true
