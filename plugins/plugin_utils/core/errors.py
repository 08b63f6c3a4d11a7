"""Collects several errors, so that an admin can fix them all before the next run."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import cast

from ...module_utils.core.errors import ProvisioningError
from ...module_utils.core.types import ErrorReport


class ProvisioningErrorGroup(ProvisioningError):
    def __init__(self, errors: Iterable[ProvisioningError]) -> None:
        self.errors = list({str(error): error for error in errors}.values())
        super().__init__(" ".join(map(str, self.errors)))


class MissingSoftwareError(ProvisioningError):
    """A part of JetPack is missing, which base_packages may be about to install."""


def flatten_errors(error: ProvisioningError) -> list[ProvisioningError]:
    return error.errors if isinstance(error, ProvisioningErrorGroup) else [error]


@contextlib.contextmanager
def collect_errors(errors: list[ProvisioningError]) -> Iterator[None]:
    try:
        yield
    except ProvisioningError as error:
        errors.extend(flatten_errors(error))


def raise_errors(errors: list[ProvisioningError]) -> None:
    if errors:
        raise ProvisioningErrorGroup(errors)


def serialize_errors(group: ProvisioningError) -> list[ErrorReport]:
    reports = []
    for error in flatten_errors(group):
        details = {key: error.details[key] for key in ("log", "busy") if key in error.details}
        reports.append(cast(ErrorReport, {"cause": error.cause, "remedy": error.remedy, **details}))
    return reports


def deserialize_errors(reports: Iterable[ErrorReport]) -> ProvisioningErrorGroup:
    return ProvisioningErrorGroup(ProvisioningError(**report) for report in reports)
