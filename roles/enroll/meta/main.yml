---
# Generated from argument_specs.yml. Galaxy shows this description in its list of roles.
galaxy_info:
  standalone: false
  description: "From a fresh image and a password to a board that site can manage"
