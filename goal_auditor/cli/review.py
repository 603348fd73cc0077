"""goal-auditor review"""

import sys
from typing import Annotated

import typer

from goal_auditor.cli import options as opt
from goal_auditor.core.errors import UsageError

_EXAMPLE = "goal-auditor review src/parser.py -- pi"


@opt.with_flags("no_model")
def review(
    ctx: typer.Context,
    scope: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SCOPE -- AGENT…", help="Files or a description, then the agent and its flags."
        ),
    ] = None,
    restart: Annotated[
        bool, typer.Option("--restart", help="Drop an unfinished pass; do not resume it.")
    ] = False,
    acp: opt.Acp = False,
    root: opt.Root = None,
    goal_file: Annotated[
        str | None, typer.Option(metavar="FILE", help="Read the scope from a file; - is stdin.")
    ] = None,
    *,
    flags: opt.Flags,
    as_json: opt.AsJson = False,
) -> int:
    """One review, one change, one verification.

    The auditor reviews and the agent makes the change. Exits 0 only if the outcome is `complete`.

    Example: goal-auditor review src/parser.py -- pi
    """
    agent = opt.agent_command(ctx, _EXAMPLE)
    if bool(scope) == (goal_file is not None):
        raise UsageError(f"Give the scope once, as words or with --goal-file: {_EXAMPLE}")
    if flags.no_model:
        raise UsageError("A review needs a model. To run only the checks, use `goal-auditor checks`.")
    text = " ".join(scope) if scope else opt.read_goal(None, goal_file)

    from goal_auditor.agents.registry import located, make_agent
    from goal_auditor.cli.running import print_json, run_with_progress
    from goal_auditor.core.review import EXIT_CODES
    from goal_auditor.core.run import AgentPlan
    from goal_auditor.reports.review import review_text
    from goal_auditor.reports.text import console_on, show
    from goal_auditor.review.driver import run_pass
    from goal_auditor.review.project import status_of
    from goal_auditor.workspace.location import project_root

    project = project_root(root)
    plan = AgentPlan(command=located(agent, project), acp=acp)
    options = flags.options()
    loop = run_with_progress(
        lambda emit: run_pass(text, project, plan, options, make_agent, emit, restart=restart)
    )
    print(file=sys.stderr)
    show(console_on(sys.stderr if as_json else sys.stdout), review_text(loop))
    if as_json:
        print_json(status_of(loop))
    assert loop.outcome is not None
    return EXIT_CODES[loop.outcome]
