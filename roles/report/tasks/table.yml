---
- name: Print the table of boards
  edgelab.boards.fleet_step:
    step: print_table
    name: "{{ report_name | default(omit) }}"
  run_once: true # noqa: run-once[task]
