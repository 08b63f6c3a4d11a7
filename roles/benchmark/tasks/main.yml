---
- name: Measure
  block:
    - name: Run the models
      edgelab.boards.board_step:
        step: benchmark
      become: true
  rescue:
    - name: Record the failure for the table
      edgelab.boards.fleet_step:
        step: record_failure

- name: Print the results
  edgelab.boards.fleet_step:
    step: print_benchmark
  run_once: true # noqa: run-once[task]

- name: Fail each board that has an error
  edgelab.boards.board_step:
    step: close_run
  become: true
