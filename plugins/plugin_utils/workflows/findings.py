"""The accounts that `audit` and `enroll` expect to have sudo."""

from ..settings.settings import Settings
from ..settings.students.names import parse_account_names


def list_admin_names(settings: Settings) -> list[str]:
    """Return the accounts that the inventory allows to have sudo, apart from the one that logs in."""
    return [
        *settings.get("boards_admins", parse_account_names),
        *(settings.get_optional("enroll_factory_user", parse_account_names) or []),
    ]
