"""`verify` and `detect_checks`."""

import asyncio
import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field

from goal_auditor.core.errors import UsageError
from goal_auditor.core.text import one_line
from goal_auditor.core.tree import Change
from goal_auditor.evidence import list_checks, run_checks
from goal_auditor.host.tool import Arguments, Tool
from goal_auditor.pipeline import AuditContext
from goal_auditor.settings.schema import MAX_NUMBER


def _names(value: object) -> object:
    return [name.strip() for name in value.split(",") if name.strip()] if isinstance(value, str) else value


class Where(Arguments):
    root: str | None = None
    """A directory inside the project. Default: the project's top."""


class Which(Where):
    only: Annotated[list[str] | None, BeforeValidator(_names)] = None
    """Names or kinds of checks (typecheck, lint, build, test). Default: all."""
    timeout_ms: Annotated[int, Field(ge=1, le=MAX_NUMBER, strict=True)] | None = None
    """The limit for each check."""


async def _detect(context: AuditContext, asked: Where) -> BaseModel:
    context = _within(context, asked.root)
    change = Change(None, (await context.snapshot()).tree)
    return await asyncio.to_thread(list_checks, change, context.root, context.evidence_options)


async def _verify(context: AuditContext, asked: Which) -> BaseModel:
    context = _within(context, asked.root)
    snapshot, options = await context.snapshot(), context.evidence_options
    if asked.timeout_ms:
        options = replace(options, timeout_s=asked.timeout_ms / 1000)
    change, boxes = Change(None, snapshot.tree), await context.boxes(snapshot)
    return await run_checks(change, context.root, boxes, options, context.emit, only=asked.only or ())


def _within(context: AuditContext, location: str | None) -> AuditContext:
    if not location:
        return context
    root = Path(os.path.realpath(context.root / location.replace("\0", "\\0")))
    if not root.is_relative_to(context.root):
        raise UsageError(
            f"{one_line(location)} is outside {context.root}. Give a directory inside it as root."
        )
    if not os.path.isdir(root):
        raise UsageError(f"{one_line(location)} is not a directory. Give one inside {context.root} as root.")
    # A goal's own commands are written for the project's top.
    options = context.options if root == context.root else context.options.model_copy(update={"checks": ()})
    return AuditContext(root, options, context.settings, context.emit)


TOOLS = (
    Tool(
        "verify",
        "Run the project's type check, lint, build and tests on a read-only copy in a sandbox. Returns each "
        "check's status and its errors by file and line. It approves nothing.",
        Which,
        _verify,
        read_only=True,
    ),
    Tool("detect_checks", "List the checks that `verify` would run.", Where, _detect, read_only=True),
)
