---
argument_specs:
  main:
    short_description: Report drift and health
    description: >-
      Changes nothing, and fails each board on which C(site) would change something.
    options:
      audit_proofs:
        description: >-
          Whether to repeat the smoke test of every installed stack.
        type: bool
        default: false
