---
- name: Create the lab
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Boot fresh boards and pass their addresses to Molecule
      ansible.builtin.command:
        argv:
          - "{{ ansible_playbook_python }}"
          - -m
          - rig
          - up
          - "{{ lookup('ansible.builtin.env', 'MOLECULE_SCENARIO_DIRECTORY') }}"
          - --link={{ lookup('ansible.builtin.env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}/inventory/lab
      changed_when: true
