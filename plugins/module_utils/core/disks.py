"""Free space and file systems."""

import os
import re
from typing import NamedTuple

from .files import find_existing_ancestor, read_text
from .temporary_paths import get_abandoned_bytes

MIB = 1024**2
GIB = 1024**3
# Left free by every step, so that logs and logins keep working.
RESERVED_BYTES = 256 * MIB


class Disk(NamedTuple):
    mount: str
    filesystem: str
    free_bytes: int


def get_disk(path: str) -> Disk:
    """Return the file system that contains, or would contain, `path`. Abandoned temporary files count as free."""
    real_path = os.path.realpath(find_existing_ancestor(path))
    mount, filesystem = "/", "unknown"
    for line in (read_text("/proc/self/mounts") or "").splitlines():
        _, mount_point, mount_type = line.split(" ")[:3]
        mount_point = unescape_kernel_path(mount_point)
        if len(mount_point) >= len(mount) and os.path.commonpath([mount_point, real_path]) == mount_point:
            mount, filesystem = mount_point, mount_type
    usage = os.statvfs(real_path)
    abandoned_bytes = get_abandoned_bytes(os.stat(real_path).st_dev)
    return Disk(mount, filesystem, usage.f_bavail * usage.f_frsize + abandoned_bytes)


def unescape_kernel_path(field: str) -> str:
    """Decode the octal escapes in `field`: the kernel writes a space as \\040."""
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match.group(1), 8)), field)


def format_size(size: float) -> str:
    return f"{size / GIB:.1f} GB" if size >= GIB else f"{size / MIB:.0f} MB"


def describe_shortage(mount: str, free_bytes: int, required_bytes: int, purpose: str) -> str:
    """Return an error message if `required_bytes` do not fit in `free_bytes`, else ""."""
    if required_bytes <= 0 or required_bytes + RESERVED_BYTES <= free_bytes:
        return ""
    return (
        f"Too little disk: {mount} has {format_size(free_bytes)} free, but needs "
        f"{format_size(required_bytes)} for {purpose} and {format_size(RESERVED_BYTES)} to spare."
    )
