---
- name: Use a stack's role in a custom playbook
  hosts: boards
  gather_facts: false
  roles:
    - edgelab.boards.ort_build
