---
argument_specs:
  main:
    short_description: Configure packages, the proxy, limits and CUDA's environment
    description: >-
      Also applies C(boards_proxy), and adds the accounts in C(boards_students) to the GPU's groups.
    options:
      base_packages:
        description: >-
          The Debian packages to install, without recommended packages. The step is refused if it would remove
          a package, upgrade one of L4T or JetPack, or not fit on the disk. NVIDIA's packages are installed in
          the board's own release. A package that you delete from the list stays installed.
        type: list
        elements: str
        default: [ca-certificates]
      base_hold_boot_packages:
        description: >-
          Whether to hold L4T's boot loader, kernel, initrd and core packages, so that an C(apt upgrade)
          cannot make the board unbootable.
        type: bool
        default: true
      base_open_files:
        description: >-
          The minimum limit on open files for new logins, from 1024 to 1048576, or 0 to keep the system's
          limit. Every run measures the limit in a real session, and fails if another setting lowers it.
          systemd services are not affected.
        type: int
        default: 4096
      base_cuda_environment:
        description: >-
          Whether to set CUDA_HOME and PATH for every session, and to register CUDA's libraries with the
          loader.
        type: bool
        default: true
      base_desktop:
        description: >-
          C(false) stops the desktop from the next boot, which frees about 800 MB on a 4 GB Nano. C(true) only
          undoes that.
        type: bool
        default: true
