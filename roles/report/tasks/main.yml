---
- name: Print the table
  ansible.builtin.import_tasks: table.yml

- name: Close the run
  ansible.builtin.import_tasks: close.yml
