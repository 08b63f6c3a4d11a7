---
- name: Check the collection's assumptions
  hosts: "{{ groups | edgelab.boards.managed_hosts }}"
  gather_facts: false
  strategy: linear
  vars:
    _boards_shipped_play: true
  tags: [always]
  tasks:
    - name: Check the assumptions
      block:
        - name: Self-check
          ansible.builtin.import_role:
            name: edgelab.boards.self_check
            rolespec_validate: false
      rescue:
        - name: Record the failure for the table
          edgelab.boards.fleet_step:
            step: record_failure

- name: Report
  ansible.builtin.import_playbook: report.yml
