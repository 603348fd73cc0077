"""goal-auditor diff, restore and accept: a person's controls over a run"""

import os
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from goal_auditor.cli import options as opt
from goal_auditor.core.errors import UsageError
from goal_auditor.core.text import count, for_log, json_text, one_line, printable

if TYPE_CHECKING:
    from goal_auditor.core.report import Report
    from goal_auditor.core.run import Goal
    from goal_auditor.store import Store

MAX_DIFF_CHARS = 50_000_000

RunId = Annotated[str | None, typer.Option("--run", metavar="ID", help="Default: this project's latest run.")]


def diff(run: RunId = None, root: opt.Root = None, as_json: opt.AsJson = False) -> None:
    """Print what has changed since a run's baseline.

    It compares the files on disk, whatever was committed meanwhile. For one turn, use `show --turn N`.
    """
    from goal_auditor.goals.past_files import RunFiles
    from goal_auditor.reports.text import console_on
    from goal_auditor.reports.turn_logs import diff_text
    from goal_auditor.workspace import render_diff

    store, goal = _find_run(run, root)
    change = RunFiles(store, goal).change()
    text = render_diff(change, MAX_DIFF_CHARS)
    if as_json:
        changes = [{"file": path, "status": status} for path, status in change.paths.items()]
        _print_json(run=goal.id, changes=changes, diff=text)
    elif not change.paths:
        print(f"Nothing has changed since the baseline of run {goal.id}.", file=sys.stderr)
    elif sys.stdout.isatty():
        console_on(sys.stdout).print(diff_text(text), soft_wrap=True)
    else:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.flush()


def restore(
    paths: Annotated[list[str], typer.Argument(metavar="PATH…", help="Files, or directories of them.")],
    run: RunId = None,
    turn: Annotated[
        int,
        typer.Option(
            metavar="N", min=0, show_default=False, help="As this turn left them. Default: the baseline."
        ),
    ] = 0,
    root: opt.Root = None,
    as_json: opt.AsJson = False,
) -> None:
    """Bring files back from before a run, or from one of its turns.

    What it overwrites is saved first, and it says where. It deletes nothing, so files that were added stay.
    """
    from goal_auditor.goals.past_files import RunFiles

    store, goal = _find_run(run, root)
    done = RunFiles(store, goal).restore(paths, turn)
    if as_json:
        copies = done.copies and str(done.copies)
        _print_json(run=goal.id, turn=turn, restored=done.paths, overwritten=done.overwritten, copies=copies)
        return
    source = f"turn {turn} of run {goal.id}" if turn else f"the baseline of run {goal.id}"
    if not done.paths:
        print(f"Nothing to restore: no file there differs from {source}.")
        return
    lines = [f"Restored {count(len(done.paths), 'file')} from {source}:"]
    lines += [f"  {one_line(path, 1000)}" for path in done.paths]
    if done.copies:
        lines.append(f"What was overwritten is saved in {done.copies}")
    print(for_log(printable("\n".join(lines))))


def accept(
    findings: Annotated[list[str], typer.Argument(metavar="FINDING…", help="Their ids, such as F1.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why they are harmless. The report shows it.")],
    audit: Annotated[
        str | None, typer.Option(metavar="ID", help="Whose findings they are. Default: the latest audit.")
    ] = None,
    root: opt.Root = None,
    as_json: opt.AsJson = False,
) -> None:
    """Waive suspect findings.

    A waiver holds for their goal, and for the files as they were audited.
    Only you can, at a terminal. A blocking finding cannot be waived. This approves nothing: the next audit does.
    """
    from goal_auditor.core.waivers import OF_TREE
    from goal_auditor.host.audience import require_user
    from goal_auditor.pipeline.waivers import waive
    from goal_auditor.settings import state_dir
    from goal_auditor.store import Store

    require_user("accept a finding")
    if not (os.isatty(0) or os.isatty(2)):
        raise UsageError("Only the user can accept a finding, at a terminal, and this is not one.")
    names = " ".join(findings).replace(",", " ").split()
    if not names:
        raise UsageError("There is no finding. Give its id, such as F1, as `goal-auditor show` lists it.")
    store = Store(state_dir())
    report = _find_audit(store, audit, root)
    waived = waive(store, report, names, reason)
    if as_json:
        _print_json(audit=report.id, findings=[finding.model_dump(mode="json") for finding in waived])
        return
    lines = [f"Accepted in audit {report.id}, for the goal: {one_line(report.goal)}"]
    for finding in waived:
        lines.append(f"  {finding.id} {one_line(finding.message, 400)}")
        if str(finding.seal).startswith(OF_TREE):
            lines.append("     This holds until any file of the project changes.")
        else:
            lines.append("     This holds until the finding, or a file that it names, changes.")
    lines.append(_next_step(store, report))
    print(for_log(printable("\n".join(lines))))


def _find_run(run_id: str | None, root: str | None) -> tuple["Store", "Goal"]:
    from goal_auditor.goals.past_files import find_goal
    from goal_auditor.settings import state_dir
    from goal_auditor.store import Store
    from goal_auditor.workspace.location import project_root

    store = Store(state_dir())
    return store, find_goal(store, run_id, project_root(root))


def _find_audit(store: "Store", audit_id: str | None, root: str | None) -> "Report":
    from goal_auditor.workspace.location import project_root

    if audit_id is None:
        project = project_root(root)
        newest_first = store.audit_ids(project)
        if not newest_first:
            raise UsageError(
                f"{project} has not been audited. Give --audit an id from `goal-auditor history`."
            )
        audit_id, goal_id = newest_first[0]
        goal = store.goal(goal_id or "")
        if goal and goal.agent and store.is_held(goal.id):
            raise UsageError(
                f"Run {goal.id} is still going, so its latest audit may not be the one that you read. "
                "Name that one with --audit ID."
            )
    report = store.audit(audit_id)
    if report is None:
        raise UsageError(f"There is no audit {one_line(audit_id, 40)}. `goal-auditor history` lists the ids.")
    return report


def _next_step(store: "Store", report: "Report") -> str:
    goal = store.goal(store.goal_of(report.id) or "")
    if goal is None:
        return "Now audit again, with the same goal and baseline."
    if goal.state.status == "complete":
        return f"Goal {goal.id} is already complete."
    if store.is_held(goal.id) and goal.state.status == "open":
        return "It counts from the agent's next claim."
    if goal.agent:
        return f"Continue with: goal-auditor resume {goal.id}"
    return "Continue with: goal-auditor goal resume"


def _print_json(**fields: object) -> None:
    from goal_auditor.core.report import SCHEMA_VERSION

    print(json_text({"schema_version": SCHEMA_VERSION, **fields}))
