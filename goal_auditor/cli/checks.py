"""goal-auditor checks"""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from goal_auditor.cli import options as opt

if TYPE_CHECKING:
    from rich.text import Text

    from goal_auditor.evidence import CheckList, CheckReport
    from goal_auditor.pipeline.own_checks import ChecksRequest

SHOWN_ERRORS = 20
SHOWN_OUTPUT_LINES = 15


@opt.with_flags("no_model")
def checks(
    list_only: Annotated[bool, typer.Option("--list", help="Show the checks without running them.")] = False,
    only: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="Only these: typecheck, lint, build, test or a full name."),
    ] = None,
    changed: Annotated[bool, typer.Option("--changed", help="Only what the change can affect.")] = False,
    timeout_ms: Annotated[
        int | None, typer.Option(metavar="N", min=0, max=10**12, help="The limit for each check; 0 is none.")
    ] = None,
    root: opt.Root = None,
    *,
    flags: opt.Flags,
    as_json: opt.AsJson = False,
) -> int:
    """Detect the project's checks and run them in the sandbox.

    In the shell of an agent that works on a goal, these are the goal's own checks, with its settings.

    Exits with 0 if all pass, 1 if one fails or times out, and 3 if one cannot run or there is none.
    """
    import asyncio
    from dataclasses import replace

    from goal_auditor.cli.running import print_json, run_with_progress
    from goal_auditor.core.events import Emit
    from goal_auditor.evidence import CheckList, CheckReport
    from goal_auditor.pipeline import AuditContext
    from goal_auditor.pipeline.own_checks import ChecksRequest, own_checks
    from goal_auditor.reports.text import console_on, show
    from goal_auditor.workspace.location import project_root

    project = project_root(root)
    names = tuple(name.strip() for name in (only or "").split(",") if name.strip())
    asked = ChecksRequest(
        root=str(project), list_only=list_only, only=names, changed=changed, timeout_ms=timeout_ms
    )

    async def work(emit: Emit) -> CheckList | CheckReport:
        if replace(flags, no_model=False) == opt.Flags():
            answer = await _ask_the_host(asked)
            if answer is not None:
                return answer
        context = AuditContext.configured(project, replace(flags, no_model=True).options(), emit)
        context.baseline = await asyncio.to_thread(context.workspace.choose_baseline, None)
        return await own_checks(context, asked)

    result = run_with_progress(work)
    if as_json:
        print_json(result)
    else:
        for line in _listing(result) if isinstance(result, CheckList) else _results(result):
            show(console_on(sys.stdout), line)
    if isinstance(result, CheckList) or result.ok:
        return 0
    return 1 if any(check.status in ("failed", "timeout") for check in result.checks) else 3


async def _ask_the_host(asked: "ChecksRequest") -> "CheckList | CheckReport | None":
    """None unless this is the shell of an agent that works on a goal in that project."""
    from pathlib import Path

    from goal_auditor.evidence import CheckList, CheckReport
    from goal_auditor.host import calls, discovery
    from goal_auditor.host.audience import agent_variable
    from goal_auditor.host.client import call_host

    socket = discovery.run_socket()
    if socket is None and agent_variable():
        socket = discovery.find_host(discovery.key_here(Path(asked.root)))
    if socket is None:
        return None
    reply = await call_host(socket, "checks", asked.model_dump(mode="json"))
    calls.raise_fault(reply)
    if "data" not in reply:
        return None
    if asked.list_only:
        return CheckList.model_validate(reply["data"])
    return CheckReport.model_validate(reply["data"])


def _listing(listed: "CheckList") -> Iterator["Text"]:
    from goal_auditor.reports.text import plain

    width = max((len(check.name) for check in listed.checks), default=0)
    for check in listed.checks:
        yield plain(
            check.command if check.name == check.command else f"{check.name:<{width}}  {check.command}"
        )
    if not listed.checks:
        yield plain("No check was found. Name one with --check CMD.")


def _results(report: "CheckReport") -> Iterator["Text"]:
    from goal_auditor.core.report import STATUS_WORDS
    from goal_auditor.core.text import count
    from goal_auditor.reports.text import plain

    unhappy = [check for check in report.checks if not check.passed]
    for check in unhappy:
        style = "bold yellow" if check.status == "unavailable" else "bold red"
        yield plain(f"\n{check.name} {STATUS_WORDS[check.status]}", style)
        located = [error for error in check.errors if error.file]
        for error in located[:SHOWN_ERRORS]:
            yield plain(f"  {error.file}{f':{error.line}' if error.line else ''}: {error.message}")
        if len(located) > SHOWN_ERRORS:
            yield plain(f"  and {len(located) - SHOWN_ERRORS} more; --json lists them", "dim")
        if not located:
            lines = check.output_tail.splitlines()[-SHOWN_OUTPUT_LINES:] or [e.message for e in check.errors]
            yield plain("\n".join(f"  {line}" for line in lines))
    total = count(len(report.checks), "check")
    if unhappy and all(check.status == "unavailable" for check in unhappy):
        yield plain(f"\n? {len(unhappy)} of {total} could not run", "bold yellow")
    elif unhappy:
        yield plain(f"\n✗ {len(unhappy)} of {total} did not pass", "bold red")
    elif report.checks:
        yield plain(f"\n✓ {total} passed", "bold green")
    else:
        yield plain(
            "The change affects no check." if report.ok else "No check was found. Name one with --check CMD."
        )
