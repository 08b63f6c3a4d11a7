"""The base class of every error that is reported to the admin."""

from typing import Any, Tuple


class ProvisioningError(Exception):
    """An error with its `cause` and the `remedy` for it. `details` become extra keys of the task result."""

    def __init__(self, cause: str, remedy: str = "", **details: Any) -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy
        self.details = details

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}".strip()

    def __reduce__(self) -> Tuple[Any, ...]:
        # Bypasses __init__, whose parameters differ between subclasses.
        return Exception.__new__, (type(self), *self.args), vars(self)
