---
# Generated from ../meta/argument_specs.yml, where the role reads its defaults. They are comments here,
# so that the role can tell an unset variable, which changes nothing, from an explicit value.

# Whether to repeat the smoke test of every installed stack.
# audit_proofs: false
