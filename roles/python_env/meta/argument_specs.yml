---
argument_specs:
  main:
    short_description: Manage the shared, read-only venv
    description: >-
      Installs the shared packages, and keeps the installed stacks. Every stack's role also applies these
      variables. Each listed package must import as an unprivileged user. An import error about a device or a
      display, as with Jetson.GPIO, is only reported as a note.
    options:
      python_env_packages:
        description: >-
          The complete list of shared Python packages, as requirements such as C(pillow>=8), requirements
          files, wheels and git URLs. It replaces the installed set, so a package that is no longer listed is
          removed. C([]) removes all of them, and an unset variable keeps them.
        type: list
        elements: str
      python_env_extra_packages:
        description: >-
          Packages for one host or group, in the same forms. Each is added to C(python_env_packages), or
          replaces the entry of the same name. C([]) removes them, and an unset variable keeps them.
        type: list
        elements: str
      python_env_locks:
        description: >-
          A directory on the controller, relative to the inventory, for the lock file of each class of board.
          A lock file takes precedence over the store's pins. Boards of one class that have different packages
          get numbered files.
        type: str
      python_env_upgrade:
        description: >-
          The packages that this run upgrades to the newest versions that the requirements allow, or C(all).
        type: list
        elements: str
      python_env_system_modules:
        description: >-
          The modules of the system Python to link into the venv, if the board has them. The system's other
          packages stay hidden.
        type: list
        elements: str
        default: [cv2, tensorrt]
      python_env_python:
        description: >-
          The venv's interpreter: C(system), C(private) or C(auto). C(auto) selects the system Python unless
          it is missing, or is too old for a stack on a board other than a Jetson. The private Python needs
          aarch64 or x86-64. After a change, students must create their personal venvs again.
        type: str
        default: auto
      python_env_hash_files:
        description: >-
          Whether to detect damaged files by their content, and not only by their sizes and timestamps. It
          covers the venv and course files. C(audit) always does this.
        type: bool
        default: false
