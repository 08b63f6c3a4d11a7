---
# Generated from ../meta/argument_specs.yml, where the role reads its defaults. They are comments here,
# so that the role can tell an unset variable, which changes nothing, from an explicit value.

# The total of all disk swap, from `8M` to `256G`, including swap that already exists. `0` removes
# the collection's swap file. `auto` means 2G, or a quarter of the free disk space if that is less.
# Swap whose content does not fit in free memory is never turned off.
# swap_size: "auto"

# The path of the collection's swap file. Changing it moves the file. Only root or the admin may be
# able to write to its directories. The file system must be ext2, ext3, ext4, xfs, f2fs or, from
# Linux 5.0, btrfs. Only ext4 has been tested.
# swap_path: "/var/lib/edgelab-swap/swapfile"
