---
# Generated from ../meta/argument_specs.yml, where the role reads its defaults. They are comments here,
# so that the role can tell an unset variable, which changes nothing, from an explicit value.

# The name of a power mode in the board's nvpmodel.conf, such as `MAXN` or `15W`, or `max` for the
# fastest one. Mode numbers are refused, because they differ between modules.
jetson_perf_mode:

# `true` pins the clocks to the mode's maximum at every boot, and `false` undoes that. An old
# `jetson_clocks` without `--fan` also sets the fan to full speed.
jetson_perf_clocks:

# `max` runs the fan at full speed, and `auto` returns its control to JetPack.
jetson_perf_fan:
