"""The tools that need no goal: `verify`, `detect_checks` and the review loop's six.

`goal-auditor mcp` and pi's extension both offer every one. The review loop's state is the project's, so any
process may serve the next call.
"""

import asyncio
import json
import os
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from goal_auditor.agents.base.tools import GOAL_TOOLS
from goal_auditor.core.errors import UsageError
from goal_auditor.core.report import Record, ThinkingLevel
from goal_auditor.core.review import PassStopped, Review, ReviewLoop, ReviewStep, Route, advance
from goal_auditor.core.run import AuditOptions
from goal_auditor.core.text import one_line
from goal_auditor.core.tree import Change
from goal_auditor.evidence import list_checks, run_checks
from goal_auditor.host import calls, discovery, wire
from goal_auditor.host.mcp_server import McpServer, ReportProgress
from goal_auditor.models import ModelChoice
from goal_auditor.pipeline import AuditContext, fault_of
from goal_auditor.review.project import NoReview, ProjectReview, checked_scope, status_of, still_open
from goal_auditor.settings import state_dir
from goal_auditor.settings.schema import MAX_NUMBER

Words = Annotated[str, Field(max_length=20_000)]


class Caller(Record):
    """What a relay says about itself, beside a tool's own arguments."""

    call: str = ""
    """A name by which this call can be cancelled."""
    token: str = ""
    process: int | None = None
    """The MCP server that the call came through."""
    provider: str | None = None
    model_id: str | None = None
    thinking_level: str | None = None

    @property
    def model(self) -> ModelChoice | None:
        """The agent's model, which only pi names."""
        if not self.model_id:
            return None
        for level in get_args(ThinkingLevel):
            if level == self.thinking_level:
                return ModelChoice(self.provider, self.model_id, level)
        return ModelChoice(self.provider, self.model_id)


Result = dict[str, Any]
Handler = Callable[[Mapping[str, Any], Caller], Awaitable[Result]]


class Arguments(BaseModel):
    """Each field's docstring is its description for the agent."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


@dataclass(frozen=True)
class ProjectTool:
    name: str
    description: str
    arguments: type[Arguments]
    run: Callable[[AuditContext, Any], Awaitable[BaseModel]]
    """Gets a fresh context, whose `emit` reports progress. It refuses by raising `UsageError`."""
    read_only: bool = False

    def declaration(self) -> dict[str, Any]:
        parameters = self.arguments.model_json_schema()
        parameters.pop("title", None)
        parameters.pop("description", None)
        return {"name": self.name, "description": self.description, "parameters": parameters}

    async def call(self, context: AuditContext, arguments: Mapping[str, Any]) -> dict[str, Any]:
        try:
            parsed = self.arguments.model_validate(arguments)
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, e['loc'])) or 'arguments'}: {e['msg']}" for e in error.errors())
            raise UsageError(
                f"Wrong arguments for {self.name}. {one_line('; '.join(problems), 600)}."
            ) from None
        result = await self.run(context, parsed)
        data = result.model_dump(mode="json")
        return {"text": json.dumps(data, ensure_ascii=False, indent=2), "exit_code": 0, "data": data}


def _names(value: object) -> object:
    if isinstance(value, str):
        return [name.strip() for name in value.split(",") if name.strip()]
    return value


class DetectArguments(Arguments):
    root: str | None = None
    """A directory inside the project. Default: the project's top."""


class VerifyArguments(DetectArguments):
    only: Annotated[list[str] | None, BeforeValidator(_names)] = None
    """Names or kinds of checks (typecheck, lint, build, test). Default: all."""
    timeout_ms: Annotated[int, Field(ge=1, le=MAX_NUMBER, strict=True)] | None = None
    """The limit for each check."""


async def _detect(context: AuditContext, asked: DetectArguments) -> BaseModel:
    context = _within(context, asked.root)
    change = Change(None, (await context.snapshot()).tree)
    return await asyncio.to_thread(list_checks, change, context.root, context.evidence_options)


async def _run_checks(context: AuditContext, asked: VerifyArguments) -> BaseModel:
    context = _within(context, asked.root)
    snapshot, options = await context.snapshot(), context.evidence_options
    if asked.timeout_ms:
        options = replace(options, timeout_s=asked.timeout_ms / 1000)
    change, boxes = Change(None, snapshot.tree), await context.boxes(snapshot)
    report = await run_checks(change, context.root, boxes, options, context.emit, only=asked.only or ())
    return context.hidden.hide_in(report)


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
    options = context.options
    if root != context.root:
        # A goal's own commands are written for the project's top.
        options = options.model_copy(update={"checks": ()})
    return AuditContext(root, options, context.settings, context.emit, context.variables)


class StartArguments(Arguments):
    scope: str
    """What to review: files, a module or a change."""
    test_command: Words | None = None
    """The shell command that verifies it, run offline in a sandbox. Default: the project's detected checks."""


class ReviewArguments(Arguments):
    verdict: Literal["clean", "finding"]
    route: Route | None = None
    """For a finding: fix if the behaviour is wrong, simplify if it must stay as it is."""
    basis: Words
    """What you read, what you ran and what you saw; for a finding, where it is."""


class ChangeArguments(Arguments):
    kind: Route


async def _start(context: AuditContext, asked: StartArguments) -> BaseModel:
    project, scope = ProjectReview(context), checked_scope(asked.scope)
    command = (asked.test_command or "").strip()
    if "\0" in command:
        raise UsageError("test_command holds a NUL byte. Give a shell command, or leave it out.")
    async with project.locked():
        if (loop := project.load()) and not loop.outcome:
            raise UsageError(f"{still_open(loop)} {status_of(loop).next} Or end it with audit_loop_stop.")
        return status_of(project.save(await project.begin(scope, command or None, independent=False)))


async def _review(context: AuditContext, asked: ReviewArguments) -> BaseModel:
    return await _take(context, lambda project, loop: project.reviewed(loop, Review(**dict(asked))))


async def _change(context: AuditContext, asked: ChangeArguments) -> BaseModel:
    return await _take(context, lambda project, loop: project.changed(loop, asked.kind))


async def _verify(context: AuditContext, asked: Arguments) -> BaseModel:
    return await _take(context, ProjectReview.verified)


async def _stop(context: AuditContext, asked: Arguments) -> BaseModel:
    project = ProjectReview(context)
    async with project.locked():
        return status_of(project.save(advance(_current(project), PassStopped("The pass was stopped."))))


async def _status(context: AuditContext, asked: Arguments) -> BaseModel:
    project = ProjectReview(context)
    if (loop := project.load()) is None:
        return NoReview()
    stale = loop.outcome == "complete" and await project.has_moved(loop)
    return status_of(loop, stale=stale)


async def _take(
    context: AuditContext, find: Callable[[ProjectReview, ReviewLoop], Awaitable[ReviewStep]]
) -> BaseModel:
    """Finding out a step can take minutes, so it is done without the lock: the pass can still be stopped."""
    project = ProjectReview(context)
    loop = _current(project)
    if loop.independent and not loop.outcome:
        raise UsageError(status_of(loop).next)
    step = await find(project, loop)
    async with project.locked():
        if (latest := _current(project)) != loop:
            raise UsageError(f"Another call moved the pass meanwhile. {status_of(latest).next}")
        return status_of(project.save(advance(loop, step)))


def _current(project: ProjectReview) -> ReviewLoop:
    if (loop := project.load()) is None:
        raise UsageError(NoReview().next)
    return loop


_TOOLS = (
    ProjectTool(
        "verify",
        "Run the project's type check, lint, build and tests on a read-only copy in a sandbox. Returns each "
        "check's status and its errors by file and line. It approves nothing.",
        VerifyArguments,
        _run_checks,
        read_only=True,
    ),
    ProjectTool(
        "detect_checks", "List the checks that `verify` would run.", DetectArguments, _detect, read_only=True
    ),
    ProjectTool(
        "audit_loop_start",
        "Begin one review pass: a review, at most one change, verification and a final review. Call it "
        "before you edit anything. Every result names the next step; the goal-auditor-review skill has the method.",
        StartArguments,
        _start,
    ),
    ProjectTool(
        "audit_review", "Record the first or the final review of the open pass.", ReviewArguments, _review
    ),
    ProjectTool(
        "audit_change",
        "Say that the pass's one change is finished. The host finds the changed files. Edit nothing afterwards.",
        ChangeArguments,
        _change,
    ),
    ProjectTool(
        "audit_verify", "Run the pass's checks in the sandbox. It can take minutes.", Arguments, _verify
    ),
    ProjectTool(
        "audit_loop_status", "Show the pass's phase, reviews and outcome.", Arguments, _status, read_only=True
    ),
    ProjectTool("audit_loop_stop", "End the open pass without a result.", Arguments, _stop),
)
TOOLS = {tool.name: tool for tool in _TOOLS}


async def serve_mcp(root: Path) -> None:
    """`goal-auditor mcp`: these tools and the goal's, for one project."""

    async def call(name: str, arguments: Mapping[str, Any], report_progress: ReportProgress) -> wire.Message:
        def on_event(event: wire.Message) -> None:
            report_progress(event["text"])

        try:
            if name not in TOOLS:
                return await calls.call_goal_tool(name, arguments, on_event, root, process=os.getpid())
            # With a goal open, the agent should see the very checks and settings that will judge it.
            if socket := discovery.find_host(discovery.of_project(root)):
                return await calls.call(socket, name, arguments, on_event)
            context = AuditContext.configured(root, AuditOptions(), lambda event: report_progress(event.text))
            return await TOOLS[name].call(context, arguments)
        except Exception as error:
            fault = fault_of(error, state_dir())
            return {"text": fault.message, "error": fault.reason}

    offered: list[wire.Message] = []
    # `run` brings goal tools of its own. A second pair, that reached another host, would be a way round it.
    if discovery.run_socket() or not discovery.under_run():
        offered += GOAL_TOOLS
    for tool in TOOLS.values():
        offered.append(tool.declaration() | {"read_only": tool.read_only})
    await McpServer("goal-auditor", version("goal-auditor"), offered, call).serve()
