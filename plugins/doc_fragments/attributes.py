class ModuleDocFragment:
    DOCUMENTATION = r"""
attributes:
  check_mode:
    description: Lists the steps that a real run would take.
    support: full
  diff_mode:
    description: Shows each step, and the content of files that contain no secret.
    support: full
"""

    RETURN = r"""
steps:
  description: What was done, or would be.
  returned: success
  type: list
  elements: str
"""

    STEPS = r"""
attributes:
  check_mode:
    description: Leaves the board as it is. The store may still gain files, so that they can be verified.
    support: full
  diff_mode:
    description: Names the steps.
    support: partial
"""

    READ_ONLY = r"""
attributes:
  check_mode:
    description: Works the same, since it changes nothing.
    support: full
  diff_mode:
    description: There is no change to show.
    support: N/A
"""
