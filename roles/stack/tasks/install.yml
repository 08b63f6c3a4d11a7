---
- name: Install and smoke-test the stacks
  edgelab.boards.board_step:
    step: finish_stacks
    names: "{{ stack_names | default(omit) }}"
    store_only: "{{ stack_store_only | default(omit) }}"
  become: true
