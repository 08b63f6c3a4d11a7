---
argument_specs:
  main:
    short_description: Save or restore the students' home directories
    description: >-
      Saves each home directory as one verified archive, without caches and without the packages of venvs. No
      archive is ever overwritten.
    options:
      collect_directory:
        description: >-
          The controller's directory for the archives. The default is C(homes) beside the store.
        type: str
      collect_restore:
        description: >-
          Whether to restore each student's latest archive instead of collecting. Pass it with C(-e), for one
          run. To restore an earlier archive, move the later C(.json) files out of its directory.
        type: bool
        default: false
