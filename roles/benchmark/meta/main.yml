---
# Generated from argument_specs.yml. Galaxy shows this description in its list of roles.
galaxy_info:
  standalone: false
  description: "Time a model in every stack and on every device"
