---
# Generated from argument_specs.yml. Galaxy shows this description in its list of roles.
galaxy_info:
  standalone: false
  description: "Set an RK3399's frequency governors"
