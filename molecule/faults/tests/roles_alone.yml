---
- name: Use the Jetson's roles in a custom playbook
  hosts: orin
  gather_facts: false
  roles:
    - edgelab.boards.base
    - edgelab.boards.jetson_perf
    - edgelab.boards.tensorrt_layout

- name: Use the other roles
  hosts: firefly
  gather_facts: false
  roles:
    - edgelab.boards.rk3399_perf
    - edgelab.boards.swap
    - edgelab.boards.python_env
    - edgelab.boards.ort_build
    - edgelab.boards.preflight
