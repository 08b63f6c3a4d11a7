---
# Connects to nothing. It runs under a board's name where there is one, so that the fleet's boards_store applies.
- name: The store
  hosts: "{{ groups | edgelab.boards.board_hosts(default='localhost') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Import a bundle, if one is named
      edgelab.boards.fleet_step:
        step: import_bundle
      run_once: true # noqa: run-once[task]

    - name: List the store, and prune it if confirmed
      edgelab.boards.fleet_step:
        step: print_store
      run_once: true # noqa: run-once[task]
