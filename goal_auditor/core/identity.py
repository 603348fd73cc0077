"""Names and times for new records."""

import secrets
from datetime import UTC, datetime


def new_id() -> str:
    return secrets.token_hex(6)


def now() -> datetime:
    return datetime.now(UTC)
