---
# The last plays of every playbook. No board fails earlier: Ansible would skip the table once every board had.
- name: Report
  hosts: "{{ groups | edgelab.boards.managed_hosts }}"
  gather_facts: false
  strategy: linear
  vars: &shipped
    _boards_shipped_play: true
  tags: [always]
  tasks:
    - name: Report
      ansible.builtin.import_role:
        name: edgelab.boards.report
        tasks_from: table
        rolespec_validate: false

- name: Fail the boards that have an error
  hosts: "{{ lookup('edgelab.boards.run_state', 'hosts_to_close', groups | edgelab.boards.managed_hosts) }}"
  gather_facts: false
  strategy: linear
  vars: *shipped
  tags: [always]
  tasks:
    - name: Close the run
      ansible.builtin.import_role:
        name: edgelab.boards.report
        tasks_from: close
        rolespec_validate: false
