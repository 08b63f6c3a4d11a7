---
# Generated from ../meta/argument_specs.yml, where the role reads its defaults. They are comments here,
# so that the role can tell an unset variable, which changes nothing, from an explicit value.

# The controller's directory for the archives. The default is `homes` beside the store.
collect_directory:

# Whether to restore each student's latest archive instead of collecting. Pass it with `-e`, for one
# run. To restore an earlier archive, move the later `.json` files out of its directory.
# collect_restore: false
