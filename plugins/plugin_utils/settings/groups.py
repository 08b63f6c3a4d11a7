"""The two inventory groups that the collection manages."""

from collections.abc import Collection

BOARDS, BUILD_HOSTS = "boards", "build_hosts"


def is_board(group_names: Collection[str]) -> bool:
    """Return False for a host that is only a build host, and so never gets swap, power or account changes."""
    return BOARDS in group_names or BUILD_HOSTS not in group_names
