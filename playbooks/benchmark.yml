---
- name: Benchmark the boards
  hosts: "{{ groups | edgelab.boards.board_hosts }}"
  gather_facts: false
  strategy: linear
  vars:
    _boards_shipped_play: true
  tasks:
    - name: Benchmark
      ansible.builtin.import_role:
        name: edgelab.boards.benchmark
        rolespec_validate: false
