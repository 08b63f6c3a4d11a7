---
- name: Add everything that the board needs to the store
  edgelab.boards.board_step:
    step: prefetch_bundle

- name: Write the bundle
  edgelab.boards.fleet_step:
    step: export_bundle
  run_once: true # noqa: run-once[task]
