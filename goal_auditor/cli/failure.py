"""A command that ended without a result: one message, and under --json one document."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import typer

from goal_auditor.core.errors import AuditFault, UsageError
from goal_auditor.core.reason import EXIT_USAGE, Reason
from goal_auditor.core.text import for_log, json_text, printable


class Failure(NamedTuple):
    message: str
    reason: Reason | None
    """None for wrong usage."""


def failure_of(error: BaseException) -> Failure:
    if isinstance(error, UsageError):
        return Failure(str(error), None)
    if isinstance(error, AuditFault):
        return Failure(str(error), error.reason)
    if isinstance(error, typer.Abort) or not isinstance(error, Exception):
        return Failure("Cancelled.", Reason.ABORTED)
    from goal_auditor.pipeline.progress import fault_of
    from goal_auditor.settings import state_dir

    fault = fault_of(error, state_dir())
    return Failure(fault.message, fault.reason)


def announce(failure: Failure, words: Sequence[str]) -> int:
    """Print it, and return the exit code."""
    with suppress(OSError):
        print(f"goal-auditor: {for_log(printable(failure.message))}", file=sys.stderr)
        if _wants_json(words):
            print(json_text(_document(failure, words[0])), flush=True)
    return failure.reason.exit_code if failure.reason else EXIT_USAGE


def _wants_json(words: Sequence[str]) -> bool:
    """Read from the bare words, since they may not have parsed."""
    return ("--format", "json") in pairwise(words) or any(
        word == "--format=json" or word.partition("=")[0] == "--json" for word in words
    )


def _document(failure: Failure, command: str) -> dict[str, object]:
    from goal_auditor.core.report import SCHEMA_VERSION

    document: dict[str, object] = {
        "schema_version": SCHEMA_VERSION,
        "error": failure.reason or "usage",
        "verdict": "disapproved",
        "reason": failure.reason,
        "message": failure.message,
    }
    if command in ("run", "resume") and failure.reason:
        pause_reason = "aborted" if failure.reason is Reason.ABORTED else "audit_error"
        document |= {"id": None, "status": "paused", "pause_reason": pause_reason, "turns": 0, "audits": []}
    return document
