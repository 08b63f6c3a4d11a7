---
# Generated from ../meta/argument_specs.yml, where the role reads its defaults. They are comments here,
# so that the role can tell an unset variable, which changes nothing, from an explicit value.

# The Debian packages to install, without recommended packages. The step is refused if it would
# remove a package, upgrade one of L4T or JetPack, or not fit on the disk. NVIDIA's packages are
# installed in the board's own release. A package that you delete from the list stays installed.
# base_packages: ["ca-certificates"]

# Whether to hold L4T's boot loader, kernel, initrd and core packages, so that an `apt upgrade`
# cannot make the board unbootable.
# base_hold_boot_packages: true

# The minimum limit on open files for new logins, from 1024 to 1048576, or 0 to keep the system's
# limit. Every run measures the limit in a real session, and fails if another setting lowers it.
# systemd services are not affected.
# base_open_files: 4096

# Whether to set CUDA_HOME and PATH for every session, and to register CUDA's libraries with the
# loader.
# base_cuda_environment: true

# `false` stops the desktop from the next boot, which frees about 800 MB on a 4 GB Nano. `true` only
# undoes that.
# base_desktop: true
