---
argument_specs:
  main:
    short_description: Remove stacks, settings or students from a board
    description: >-
      Users' files and the changes of C(enroll) stay, unless C(remove_students) names their owner. With
      neither variable set, the role does nothing.
    options:
      remove_stacks:
        description: >-
          The stacks to remove, or C(all) for everything that C(site) installed.
        type: list
        elements: str
        default: []
      remove_students:
        description: >-
          The accounts to delete with their home directories, or C(all). An account is deleted only if
          C(enroll) created or adopted it, and C(collect_directory) has a current archive of its home.
          An unused home needs none.
        type: list
        elements: str
        default: []
