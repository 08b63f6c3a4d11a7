---
- name: Install TensorRT
  ansible.builtin.import_role:
    name: edgelab.boards.stack
  vars:
    stack_names: [tensorrt]
