---
- name: Provision
  ansible.builtin.import_playbook: edgelab.boards.site

- name: Change a board after its snapshot was collected
  hosts: plain
  gather_facts: false
  tasks:
    - name: Disable swap manually
      ansible.builtin.raw: /sbin/swapoff /var/lib/edgelab-swap/swapfile
      become: true
      changed_when: true

    - name: Repair it
      ansible.builtin.import_role:
        name: edgelab.boards.swap

- name: Run with snapshot reuse enabled, as in the shipped playbooks
  hosts: firefly
  gather_facts: false
  become: true
  vars:
    _boards_shipped_play: true
  roles:
    - edgelab.boards.preflight
  tasks:
    - name: Delegate the swap task to another board
      edgelab.boards.swap_file:
      delegate_to: plain

    - name: Request the default limit
      edgelab.boards.login_settings:

    - name: Fail after a partial change
      block:
        - name: Change the limit, then fail to add an account to a group
          edgelab.boards.login_settings:
            open_files: 2048
            students: [daemon]
      rescue:
        - name: Restore the default limit
          edgelab.boards.login_settings:
