"""How much of a project is taken in."""

from goal_auditor.core.errors import AuditFault

MAX_FILES = 500_000
"""Files in one tree."""
MAX_VISITED = 5_000_000
"""Directory entries looked at, ignored ones included."""
MAX_FILE_BYTES = 128 * 1024**2
"""A larger file is never read: it is compared by its size, times and inode."""
MAX_TOTAL_BYTES = 16 * 1024**3
"""The sum of the files that are read."""


def too_large(what: str) -> AuditFault:
    return AuditFault(
        f"The project is too large to audit: it holds more than {what}. "
        "Commit ignore rules for generated files, or audit a part of it with --root."
    )
