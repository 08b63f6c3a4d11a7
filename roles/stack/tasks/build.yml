---
# One round. Hosts synchronise only between tasks: a task that waited for another host would occupy a fork.
- name: Collect each host's capabilities
  edgelab.boards.board_step:
    step: publish_capabilities
  become: true

- name: Plan the builds
  edgelab.boards.fleet_step:
    step: schedule_round
  run_once: true # noqa: run-once[task]

- name: Fetch the builders' compilers for their helpers
  edgelab.boards.board_step:
    step: request_leases
  become: true

- name: Set up the helpers
  edgelab.boards.board_step:
    step: grant_leases
  become: true

- name: Start the builds
  edgelab.boards.board_step:
    step: start_builds
  become: true

- name: Install on the boards that wait for no build
  ansible.builtin.import_tasks: install.yml

- name: Wait for the builds
  edgelab.boards.board_step:
    step: wait_for_builds
  become: true

- name: Release the helpers
  edgelab.boards.board_step:
    step: release_leases
  become: true

- name: Run another round while any build is open
  ansible.builtin.include_tasks: build.yml
  when: lookup('edgelab.boards.run_state', 'requires_round')
