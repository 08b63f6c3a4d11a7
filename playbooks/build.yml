---
# Fills the store and installs no stack. `--tags status` shows the builds instead, and `--tags cancel` ends them.
- name: Check every machine
  hosts: "{{ groups | edgelab.boards.managed_hosts }}"
  gather_facts: false
  strategy: linear
  vars: &shipped
    _boards_shipped_play: true
  tasks:
    - name: Check
      block:
        - name: Preflight
          ansible.builtin.import_role:
            name: edgelab.boards.preflight
            rolespec_validate: false
          vars:
            _boards_workflow: build
        - name: Show the builds
          edgelab.boards.board_step:
            step: show_builds
          become: true
          tags: [never, status]
        - name: Cancel the builds
          edgelab.boards.board_step:
            step: show_builds
            cancel: true
          become: true
          tags: [never, cancel]
      rescue: &record_failure
        - name: Record the failure for the table
          edgelab.boards.fleet_step:
            step: record_failure
          tags: [always]

- name: Give the boards the proxy and the packages that their class needs
  hosts: "{{ groups | edgelab.boards.board_hosts }}"
  gather_facts: false
  strategy: linear
  vars: *shipped
  tasks:
    - name: Configure
      block:
        - name: Base
          ansible.builtin.import_role:
            name: edgelab.boards.base
            rolespec_validate: false
      rescue: *record_failure

- name: Fill the store
  hosts: "{{ groups | edgelab.boards.managed_hosts }}"
  gather_facts: false
  strategy: linear
  vars: *shipped
  tasks:
    - name: Build
      block:
        - name: Stacks
          ansible.builtin.import_role:
            name: edgelab.boards.stack
            rolespec_validate: false
          vars:
            stack_store_only: true
      rescue: *record_failure

- name: Report
  ansible.builtin.import_playbook: report.yml
