---
argument_specs:
  main:
    short_description: Build and install the stacks
    description: >-
      The stack roles and the playbooks run this internal role. Its variables apply to every build.
    options:
      boards_allow_builds:
        description: >-
          Whether a stack or a package may be built from source. With C(false), anything that needs a build is
          refused.
        type: bool
        default: true
      boards_builder:
        description: >-
          The machines to build on. A name applies only to its own class of boards. By default, the run
          prefers an idle board with the fewest other builds, and then compares speed, memory and free disk
          space.
        type: list
        elements: str
        default: []
      boards_build_dir:
        description: >-
          The builder's directory for build trees, ccache and temporary swap, which may be on a USB disk. It
          must be on a Linux file system, have no space in its path, and not be writable by ordinary users.
          Build files that such a user left there earlier are refused, so delete them.
        type: str
        default: /var/lib/edgelab-build
      boards_build_jobs:
        description: >-
          The number of compilers that run at once on the builder. The default is as many as fit in memory
          beside 768 MB for the system, up to the number of cores.
        type: int
      boards_build_swap:
        description: >-
          The total disk swap on a builder during a build. The default is 8G or more if memory is short, and
          otherwise none. A machine that is only in C(build_hosts) gets none.
        type: str
      boards_build_wait:
        description: >-
          Whether the run waits for its builds. With C(false), it starts them and ends, and a later run
          installs the results.
        type: bool
        default: true
      boards_build_patience:
        description: >-
          How many seconds to wait for a builder that stops answering, before another board takes over.
        type: int
        default: 600
      boards_keep_build_trees:
        description: >-
          Whether to keep a build's tree after it succeeds or is cancelled. Set it both when the build starts
          and when it is fetched. The log is C(work/attempt.log) in that tree.
        type: bool
        default: false
      boards_help_builds:
        description: >-
          Whether this board may compile for another board of its class during a long GPU build, while nobody
          is using it. A member of C(build_hosts) helps in any case.
        type: bool
        default: true
      boards_helper_address:
        description: >-
          The name or address at which builders reach this helper's SSH server. The default is its address
          that faces the builder.
        type: str
      boards_mirrors:
        description: >-
          A dictionary that maps the beginning of a URL to that of a mirror. It applies to the controller's
          downloads and git fetches, to git inside a build, and to the collection's apt calls.
        type: dict
        default: {}
      boards_store_prune:
        description: >-
          Whether the C(store) playbook deletes the entries that it lists as unused. Sources and build tools
          count as unused, and the next build fetches them again.
        type: bool
        default: false
