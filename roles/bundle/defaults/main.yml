---
# Generated from ../meta/argument_specs.yml, where the role reads its defaults. They are comments here,
# so that the role can tell an unset variable, which changes nothing, from an explicit value.

# The path of the bundle that the `bundle` playbook writes.
# bundle_file: "edgelab-bundle.tar"

# The path of a bundle that the `store` playbook should import.
bundle_import:
