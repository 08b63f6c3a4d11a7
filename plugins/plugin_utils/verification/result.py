"""The result of verifying a wheel or an archive."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from ...module_utils.core.types import JsonObject

type CheckName = Literal["integrity", "tags", "architecture", "symbols", "libraries", "gpu"]


@dataclass(frozen=True)
class Finding:
    check: CheckName
    message: str

    def to_json(self) -> JsonObject:
        return {"check": self.check, "message": self.message}


@dataclass
class VerificationResult:
    errors: list[Finding] = field(default_factory=list)
    # Optional components that will not work, in a package that does.
    warnings: list[Finding] = field(default_factory=list)
    # The target's keys whose values are unknown, so that their checks were skipped.
    unchecked: list[str] = field(default_factory=list)
    name: str = ""
    version: str = ""
    requires_python: str = ""
    requires_dist: list[str] = field(default_factory=list)
    gpu_architectures: list[str] = field(default_factory=list)
    unpacked_size: int = 0

    def add_warning(self, check: CheckName, message: str) -> None:
        self.add_error(check, message, fatal=False)

    def add_error(self, check: CheckName, message: str, *, fatal: bool = True) -> None:
        """Record `message`, as a warning unless `fatal`."""
        # Member names may contain terminal escape sequences, or undecodable bytes.
        printable = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in message)
        (self.errors if fatal else self.warnings).append(Finding(check, printable))

    def to_json(self) -> JsonObject:
        """Return the task result of wheel_verify, whose keys are public."""
        return {
            "problems": [finding.to_json() for finding in self.errors],
            "notes": [finding.to_json() for finding in self.warnings],
            "unchecked": self.unchecked,
            "name": self.name,
            "version": self.version,
            "requires_python": self.requires_python,
            "requires_dist": self.requires_dist,
            "gpu_architectures": self.gpu_architectures,
            "unpacked_size": self.unpacked_size,
        }


def format_names(names: Iterable[object]) -> str:
    """List three of `names` at most, since an incompatible wheel has the same error in hundreds of files."""
    ordered = [name[:200] for name in sorted(set(map(str, names)))]
    suffix = f" and {len(ordered) - 3} more" if len(ordered) > 3 else ""
    return ", ".join(ordered[:3]) + suffix
