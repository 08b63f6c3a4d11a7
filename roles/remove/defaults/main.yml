---
# Generated from ../meta/argument_specs.yml, where the role reads its defaults. They are comments here,
# so that the role can tell an unset variable, which changes nothing, from an explicit value.

# The stacks to remove, or `all` for everything that `site` installed.
# remove_stacks: []

# The accounts to delete with their home directories, or `all`. An account is deleted only if
# `enroll` created or adopted it, and `collect_directory` has a current archive of its home. An
# unused home needs none.
# remove_students: []
