---
- name: Remove
  hosts: "{{ groups | edgelab.boards.managed_hosts }}"
  gather_facts: false
  strategy: linear
  vars:
    _boards_shipped_play: true
  tasks:
    - name: Remove
      block:
        - name: Remove
          ansible.builtin.import_role:
            name: edgelab.boards.remove
            rolespec_validate: false
      rescue:
        - name: Record the failure for the table
          edgelab.boards.fleet_step:
            step: record_failure

- name: Report
  ansible.builtin.import_playbook: report.yml
