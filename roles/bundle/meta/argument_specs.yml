---
argument_specs:
  main:
    short_description: Create an archive for a lab without internet access
    description: >-
      Uses the store's records of the boards, so the boards may be switched off.
    options:
      bundle_file:
        description: >-
          The path of the bundle that the C(bundle) playbook writes.
        type: str
        default: edgelab-bundle.tar
      bundle_import:
        description: >-
          The path of a bundle that the C(store) playbook should import.
        type: str
