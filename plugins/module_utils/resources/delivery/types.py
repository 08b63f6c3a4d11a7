"""What the controller and the board exchange about delivered files. A tree is a file or a directory."""

from typing import Dict, List, Optional, Tuple

from ...core import paths
from ...core.types import JsonObject, NotRequired, TypedDict

# Contains every version of every tree. Users see only the symlinks to them.
TREES_DIRECTORY = paths.HOME + "/trees"
# A path relative to the tree, a blob id and a size. The path is "" if the tree is one file.
IndexedFile = Tuple[str, str, int]
# Maps the path of each uploaded file to its blob id, or to None for a pack.
Uploads = Dict[str, Optional[str]]
DIGEST_LENGTH = 32
_EXECUTABLE_SUFFIX = "x"


class TreeIndex(TypedDict):
    # Parents first. "" is the tree itself.
    directories: List[str]
    files: List[IndexedFile]


class TreePart(TypedDict):
    """An entry of the store, and the checksum of its index."""

    key: str
    sha256: str
    size: int


class TreeState(TypedDict):
    # The tree is the union of these.
    parts: List[TreePart]
    # With it, the name is only a symlink to this path.
    target: NotRequired[str]
    # Only a model has these: what its check depends on outside the tree, and its variable's options.
    runtime: NotRequired[str]
    options: NotRequired[JsonObject]
    # The store key of the build of a model's engine.
    build: NotRequired[str]


class DeliveryDesiredState(TypedDict):
    trees: Dict[str, TreeState]
    # The record omits the rest. `indexes` has each tree that must be created.
    indexes: NotRequired[Optional[Dict[str, TreeIndex]]]
    # The last batch, whose packs are extracted straight into a tree.
    uploads: NotRequired[Uploads]
    hash_files: NotRequired[bool]


def get_blob_id(sha256: str, is_executable: bool) -> str:
    """Files with one id are hard links to each other, so the id covers the mode."""
    return sha256[:DIGEST_LENGTH] + (_EXECUTABLE_SUFFIX if is_executable else "")


def get_blob_mode(blob_id: str) -> int:
    return 0o755 if blob_id.endswith(_EXECUTABLE_SUFFIX) else 0o644
