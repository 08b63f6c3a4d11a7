---
- name: Check the wheel for a board that did not build it
  hosts: second
  gather_facts: false
  tasks:
    - name: Identify the board
      edgelab.boards.board_facts:

    - name: Check the wheel
      edgelab.boards.wheel_verify:
        path: "{{ wheel }}"
        gpu_required: true
