---
# Generated from ../meta/argument_specs.yml, where the role reads its defaults. They are comments here,
# so that the role can tell an unset variable, which changes nothing, from an explicit value.

# The complete list of shared Python packages, as requirements such as `pillow>=8`, requirements
# files, wheels and git URLs. It replaces the installed set, so a package that is no longer listed
# is removed. `[]` removes all of them, and an unset variable keeps them.
python_env_packages:

# Packages for one host or group, in the same forms. Each is added to `python_env_packages`, or
# replaces the entry of the same name. `[]` removes them, and an unset variable keeps them.
python_env_extra_packages:

# A directory on the controller, relative to the inventory, for the lock file of each class of
# board. A lock file takes precedence over the store's pins. Boards of one class that have different
# packages get numbered files.
python_env_locks:

# The packages that this run upgrades to the newest versions that the requirements allow, or `all`.
python_env_upgrade:

# The modules of the system Python to link into the venv, if the board has them. The system's other
# packages stay hidden.
# python_env_system_modules: ["cv2", "tensorrt"]

# The venv's interpreter: `system`, `private` or `auto`. `auto` selects the system Python unless it
# is missing, or is too old for a stack on a board other than a Jetson. The private Python needs
# aarch64 or x86-64. After a change, students must create their personal venvs again.
# python_env_python: "auto"

# Whether to detect damaged files by their content, and not only by their sizes and timestamps. It
# covers the venv and course files. `audit` always does this.
# python_env_hash_files: false
