---
argument_specs:
  main:
    short_description: Manage a swap file
    description: >-
      Creates, resizes, moves or removes one swap file. zram, other swap and /etc/fstab stay as they are.
    options:
      swap_size:
        description: >-
          The total of all disk swap, from C(8M) to C(256G), including swap that already exists. C(0) removes
          the collection's swap file. C(auto) means 2G, or a quarter of the free disk space if that is less.
          Swap whose content does not fit in free memory is never turned off.
        type: str
        default: auto
      swap_path:
        description: >-
          The path of the collection's swap file. Changing it moves the file. Only root or the admin may be
          able to write to its directories. The file system must be ext2, ext3, ext4, xfs, f2fs or, from Linux
          5.0, btrfs. Only ext4 has been tested.
        type: str
        default: /var/lib/edgelab-swap/swapfile
