"""goal-auditor audit"""

import sys
from typing import Annotated

import typer

from goal_auditor.cli import options as opt


@opt.with_flags()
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
    *,
    flags: opt.Flags,
    as_json: opt.AsJson = False,
) -> int:
    """Audit the project as it stands.

    Exits 0 if the goal is approved, 1 if it is not done, and 3 if it could not be audited.

    With --untrusted, --root may be a git URL, and URL#REV picks a branch, tag or commit.
    """
    text = opt.read_goal(goal, goal_file)

    from goal_auditor.cli.running import print_json, run_with_progress
    from goal_auditor.core.report import Report
    from goal_auditor.host.audience import in_agent_shell
    from goal_auditor.pipeline import Submission, audit_project
    from goal_auditor.reports.text import console_on, report_text, show

    options = flags.options()
    aborted: list[Report] = []
    try:
        report = run_with_progress(
            lambda emit: audit_project(
                root, Submission(text, claim), base, options, emit, aborted.append, by_agent=in_agent_shell()
            )
        )
    except KeyboardInterrupt:
        if not aborted:
            raise
        report = aborted[0]
    if report.proofs:
        from goal_auditor.host.audience import for_this_shell

        report = for_this_shell(report)
    if as_json:
        print_json(report)
    else:
        print(file=sys.stderr)
        show(console_on(sys.stdout), report_text(report))
    return report.exit_code
