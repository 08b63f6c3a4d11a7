"""Types that the controller and the board share. A TypedDict's keys are its JSON keys, stored ones included."""

import sys
from typing import Any, Dict, List, Optional

if sys.version_info >= (3, 11):
    from typing import NotRequired as NotRequired
    from typing import TypedDict as TypedDict
else:
    # Only mypy reads the annotations, so a board's older Python needs just the syntax.
    NotRequired = Optional

    class TypedDict(dict):
        def __init_subclass__(cls, total=True):
            pass


# Only for JSON with an external or unknown schema: a task result, or a file before it is validated.
JsonObject = Dict[str, Any]
# One entry of a task's `diff`, in Ansible's format.
Diff = Dict[str, str]


class FileReference(TypedDict):
    """A file of the store entry `key`."""

    key: str
    name: str
    sha256: str
    size: int


class InstallableFile(FileReference):
    """A wheel or an archive, with its `unpacked` size in bytes."""

    unpacked: int


class VerifiedFile(InstallableFile):
    """A wheel or an archive, with the metadata that verification read from it."""

    project: str
    version: str
    requires: List[str]


class DebianPackageFile(TypedDict):
    """A .deb on a mirror."""

    url: str
    name: str
    sha256: str


class ErrorReport(TypedDict):
    """A ProvisioningError in a task result or in report.json."""

    cause: str
    remedy: str
    stack: NotRequired[str]
    # An excerpt, for the report page.
    log: NotRequired[str]
    # The board was in use. That is no failure, and the next run retries.
    busy: NotRequired[bool]
