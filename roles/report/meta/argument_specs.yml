---
argument_specs:
  main:
    short_description: Write the table of boards and the reports
    description: >-
      This internal role ends every playbook, and fails each board that has a problem.
    options:
      boards_report_dir:
        description: >-
          The controller's directory for each playbook's JSON and HTML reports. The default is C(reports)
          beside the store.
        type: str
