---
# site without its report. A board joins the plays from the first one in which it has work to do.
# The roles' own argument checks are off, since preflight parses every variable and each check costs a task.
- name: Check every machine
  hosts: "{{ groups | edgelab.boards.managed_hosts }}"
  gather_facts: false
  strategy: linear
  vars: &shipped
    _boards_shipped_play: true
  tags: [always]
  tasks:
    - name: Check
      block:
        - name: Preflight
          ansible.builtin.import_role:
            name: edgelab.boards.preflight
            rolespec_validate: false
          vars:
            _boards_workflow: site
      rescue: &record_failure
        - name: Record the failure for the table
          edgelab.boards.fleet_step:
            step: record_failure
          tags: [always]

- name: Configure the boards
  hosts: "{{ lookup('edgelab.boards.run_state', 'configuration', groups | edgelab.boards.board_hosts) }}"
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
          tags: [base]
        - name: Students
          ansible.builtin.import_role:
            name: edgelab.boards.students
            rolespec_validate: false
          tags: [base]
        - name: Jetson performance
          ansible.builtin.import_role:
            name: edgelab.boards.jetson_perf
            rolespec_validate: false
          tags: [performance]
        - name: RK3399 performance
          ansible.builtin.import_role:
            name: edgelab.boards.rk3399_perf
            rolespec_validate: false
          tags: [performance]
        - name: Swap
          ansible.builtin.import_role:
            name: edgelab.boards.swap
            rolespec_validate: false
          tags: [swap]
      rescue: *record_failure

- name: Install the stacks
  hosts: "{{ lookup('edgelab.boards.run_state', 'stacks', groups | edgelab.boards.managed_hosts) }}"
  gather_facts: false
  strategy: linear
  vars: *shipped
  tags: [stacks]
  tasks:
    - name: Install
      block:
        - name: Stacks
          ansible.builtin.import_role:
            name: edgelab.boards.stack
            rolespec_validate: false
      rescue: *record_failure

- name: Deliver the files and the models
  hosts: "{{ lookup('edgelab.boards.run_state', 'deliveries', groups | edgelab.boards.board_hosts) }}"
  gather_facts: false
  strategy: linear
  vars: *shipped
  tasks:
    - name: Deliver
      block:
        - name: Files and models
          ansible.builtin.import_role:
            name: edgelab.boards.models
            rolespec_validate: false
      rescue: *record_failure
