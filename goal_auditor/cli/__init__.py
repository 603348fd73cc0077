"""The command line. Each command imports what it needs only when it runs."""

from goal_auditor.cli.app import main

__all__ = ["main"]
