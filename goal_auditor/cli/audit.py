"""goal-auditor audit"""

import sys
from typing import Annotated

import typer

from goal_auditor.cli import options as opt


def register(app: typer.Typer) -> None:
    app.command()(audit)


def audit(
    goal: opt.GoalWords = None,
    claim: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The agent's summary of its work.")
    ] = None,
    base: Annotated[
        str | None,
        typer.Option(metavar="REV", help="The baseline. Default: the fork point, else HEAD or HEAD~1."),
    ] = None,
    root: opt.Root = None,
    goal_file: opt.GoalFile = None,
    check: opt.Checks = None,
    no_model: opt.NoModel = False,
    sandbox: opt.Sandbox = None,
    setup: opt.Setup = None,
    untrusted: opt.Untrusted = False,
    as_json: opt.AsJson = False,
) -> int:
    """Audit the project as it stands.

    With --untrusted, --root may be a git URL, and URL#REV picks a branch, tag or commit.
    """
    text = opt.read_goal(goal, goal_file)

    from goal_auditor.cli.running import print_json, run_with_progress
    from goal_auditor.core.report import Report
    from goal_auditor.pipeline import Submission, audit_project
    from goal_auditor.reports.text import console_on, report_text, show

    options = opt.audit_options(check, no_model, sandbox, setup, untrusted)
    aborted: list[Report] = []
    try:
        report = run_with_progress(
            lambda emit: audit_project(root, Submission(text, claim), base, options, emit, aborted.append)
        )
    except KeyboardInterrupt:
        if not aborted:
            raise
        report = aborted[0]
    if as_json:
        print_json(report)
    else:
        print(file=sys.stderr)
        show(console_on(sys.stdout), report_text(report))
    return report.exit_code
