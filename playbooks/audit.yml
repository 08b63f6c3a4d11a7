---
- name: Audit the boards
  hosts: "{{ groups | edgelab.boards.managed_hosts }}"
  gather_facts: false
  strategy: linear
  vars:
    _boards_shipped_play: true
  # The role applies the run's tags to each phase itself.
  tags: [always]
  tasks:
    - name: Audit
      block:
        - name: Audit
          ansible.builtin.import_role:
            name: edgelab.boards.audit
            rolespec_validate: false
      rescue:
        - name: Record the failure for the table
          edgelab.boards.fleet_step:
            step: record_failure

- name: Report
  ansible.builtin.import_playbook: report.yml
  vars:
    report_name: audit
