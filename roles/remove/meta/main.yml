---
# Generated from argument_specs.yml. Galaxy shows this description in its list of roles.
galaxy_info:
  standalone: false
  description: "Take stacks, everything that site installed, or students off a board"
