"""goal-auditor history, and goal-auditor show"""

import os
import sys
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from goal_auditor.cli import options as opt
from goal_auditor.core.errors import UsageError
from goal_auditor.core.text import count, for_log, json_text, printable

if TYPE_CHECKING:
    from goal_auditor.reports.stored import Stored
    from goal_auditor.store import Store

DEFAULT_LIMIT = 20


class Format(StrEnum):
    text = "text"
    json = "json"
    markdown = "markdown"
    html = "html"
    sarif = "sarif"
    contract = "contract"


class Verdict(StrEnum):
    approved = "approved"
    disapproved = "disapproved"


def history(
    root: Annotated[str | None, typer.Option(metavar="DIR", help="Only this project. Default: all.")] = None,
    verdict: Annotated[Verdict | None, typer.Option(help="Only this verdict.")] = None,
    since: Annotated[str | None, typer.Option(metavar="WHEN", help="Only from this time on.")] = None,
    until: Annotated[str | None, typer.Option(metavar="WHEN", help="Only up to this time.")] = None,
    runs: Annotated[bool, typer.Option("--runs", help="List runs, not audits.")] = False,
    limit: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=0, max=10**9, help="The latest N; 0 is all. Default: 20, with --json all."
        ),
    ] = None,
    prune: Annotated[
        str | None,
        typer.Option(metavar="WHEN", help="Delete what is older. Unfinished runs and their audits stay."),
    ] = None,
    as_json: opt.AsJson = False,
) -> int:
    """List past audits, with what they cost.

    WHEN is a date (2026-03-01), a time (2026-03-01T14:00) or an age (90m, 12h, 7d, 4w).
    """
    from goal_auditor.cli.running import print_json
    from goal_auditor.reports import history as past
    from goal_auditor.reports import text

    store, project = _store(), _recorded_root(root)
    if prune is not None:
        if verdict or since or until or runs or limit is not None:
            raise UsageError("--prune goes by age and --root alone. Leave out the other filters.")
        pruned = past.prune(store, past.parse_time(prune, "--prune"), project)
        if as_json:
            print_json(pruned)
        else:
            gone = (
                count(pruned.audits, "audit"),
                count(pruned.runs, "run"),
                count(pruned.baselines, "baseline"),
            )
            print("Deleted {}, {} and {}.".format(*gone))
            if pruned.freed_bytes >= 100_000:
                print(f"That freed {pruned.freed_bytes / 1e6:,.1f} MB.")
        return 0
    wanted = past.Filter(
        root=project,
        verdict=verdict.value if verdict else None,
        since=None if since is None else past.parse_time(since, "--since"),
        until=None if until is None else past.parse_time(until, "--until", end_of_day=True),
    )
    if limit is None and not as_json:
        limit = DEFAULT_LIMIT
    found = past.history_of((past.runs if runs else past.audits)(store, wanted), limit or None)
    if as_json:
        print_json(found)
    else:
        console = text.console_on(sys.stdout)
        text.show(console, past.history_text(found, "run" if runs else "audit", console.width))
    return 0


def show(
    id: Annotated[
        str | None,
        typer.Argument(metavar="[ID]", help="An audit or a run; its start will do. Default: the latest."),
    ] = None,
    format: Annotated[Format | None, typer.Option(help="Default: text.")] = None,
    turn: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Only this turn of the run, with nothing left out.")
    ] = None,
    root: opt.Root = None,
    exit_code: Annotated[
        bool,
        typer.Option("--exit-code", help="Exit as it did, or with 3 if its approval no longer matches."),
    ] = False,
    commit: Annotated[
        bool,
        typer.Option("--commit", help="As --exit-code, but HEAD must hold the files that were approved."),
    ] = False,
    as_json: opt.AsJson = False,
) -> int:
    """Show a past audit or run.

    For an approval, it says whether the project's files are still those that were audited. Before a push, use --commit.

    --format contract prints its checks and proofs as a file, for `audit --no-model --contract FILE`.
    """
    if as_json and format not in (None, Format.json):
        raise UsageError(f"--json and --format {format} contradict each other. Use one of them.")

    from goal_auditor.reports.stored import load

    store = _store()
    exit_code = exit_code or commit
    format = Format.json if as_json else format or Format.text
    if turn is not None:
        if exit_code or format not in (Format.text, Format.json):
            raise UsageError(
                "--turn prints text or JSON, and no verdict. Leave it out, or the other options."
            )
        _show_turn(store, id, root, turn, format)
        return 0
    if id is None and exit_code:
        stored = _verdict(store, root, commit)
    else:
        stored = load(store, _latest(store, root, format) if id is None else id, commit=commit)
    stored = _for_this_shell(stored, format)
    if format is Format.text:
        _print_text(stored)
    else:
        # These are files, whose encoding must not depend on the locale.
        sys.stdout.buffer.write(_document(stored, format).encode())
        sys.stdout.flush()
        if stored.standing:
            print(for_log(printable(stored.standing.message)), file=sys.stderr)
    return stored.exit_code if exit_code else 0


def _show_turn(store: "Store", id: str | None, root: str | None, index: int, format: Format) -> None:
    from goal_auditor.cli.running import print_json
    from goal_auditor.goals.past_files import find_goal
    from goal_auditor.reports import text
    from goal_auditor.reports.stored import turn_log
    from goal_auditor.reports.turn_logs import whole_turn
    from goal_auditor.workspace.location import project_root

    goal = find_goal(store, id, _recorded_root(root) or project_root(None))
    log = turn_log(store, goal, index)
    if format is Format.json:
        print_json(log)
    else:
        text.show(text.console_on(sys.stdout), whole_turn(log, goal.id))


def _for_this_shell(stored: "Stored", format: Format) -> "Stored":
    from goal_auditor.host.audience import for_this_shell, in_agent_shell, require_user

    if format is Format.contract:
        require_user("export a contract")
    if not any(audit.report.proofs for audit in stored.audits) or not in_agent_shell():
        return stored
    print("This is an agent's shell, so the contract's checks and most proofs are left out.", file=sys.stderr)
    audits = tuple(replace(audit, report=for_this_shell(audit.report)) for audit in stored.audits)
    run = stored.run and stored.run.model_copy(update={"audits": tuple(audit.report for audit in audits)})
    return replace(stored, audits=audits, run=run)


def _as_contract(stored: "Stored") -> str:
    """Of a run, the latest audit that ran any proof or contract."""
    from goal_auditor.contract import contract_from_report, contract_text

    if not stored.audits:
        raise UsageError("This run has had no audit, so there is nothing to export. Resume it first.")
    reports = [audit.report for audit in stored.audits]
    with_proofs = [report for report in reports if report.proofs]
    return contract_text(contract_from_report((with_proofs or reports)[-1]))


def _document(stored: "Stored", format: Format) -> str:
    if format is Format.contract:
        return _as_contract(stored)

    from goal_auditor.reports.html import html
    from goal_auditor.reports.markdown import markdown
    from goal_auditor.reports.sarif import sarif

    if format in (Format.json, Format.sarif):
        data = sarif(stored) if format is Format.sarif else stored.record.model_dump(mode="json")
        return json_text(data) + "\n"
    return html(stored) if format is Format.html else markdown(stored)


def _print_text(stored: "Stored") -> None:
    from goal_auditor.reports import text
    from goal_auditor.reports.past_text import stored_text

    text.show(text.console_on(sys.stdout), stored_text(stored))


def _store() -> "Store":
    from goal_auditor.settings import state_dir
    from goal_auditor.store import Store

    return Store(state_dir())


def _recorded_root(root: str | None) -> Path | None:
    """A project need not exist any more to have a history."""
    if root is not None and not root.strip():
        raise UsageError("--root is empty. Give the project's directory, or leave the option out.")
    return Path(os.path.realpath(os.path.expanduser(root))) if root else None


def _latest(store: "Store", root: str | None, format: Format) -> str:
    """The latest audit. A person gets its whole run instead, or a later one, once that has stopped."""
    from goal_auditor.workspace.location import project_root

    project = _recorded_root(root) or project_root(None)
    newest_first = store.audit_ids(project)
    runs = [goal for goal in store.goals(root=project) if goal.agent]
    if not newest_first:
        if runs:
            return runs[0].id
        raise UsageError(f"{project} has not been audited. Give an id from `goal-auditor history`.")
    audit_id, goal_id = newest_first[0]
    if runs and format in (Format.text, Format.html):
        run, audit = runs[0], store.audit(audit_id)
        assert audit is not None
        last_began = run.turns[-1].started_at if run.turns else run.created_at
        if (run.id == goal_id or last_began > audit.created_at) and not store.is_held(run.id):
            return run.id
    return audit_id


def _verdict(store: "Store", root: str | None, commit: bool) -> "Stored":
    from goal_auditor.reports.project_verdict import project_verdict
    from goal_auditor.reports.stored import Standing, load
    from goal_auditor.workspace.location import project_root

    project = _recorded_root(root) or project_root(None)
    verdict = project_verdict(store, project)
    if verdict is None:
        raise UsageError(f"{project} has not been audited. Give an id from `goal-auditor history`.")
    stored = load(store, verdict.audit_id, commit=commit)
    why = f"{verdict.passed_over} To ask about it all the same, give its id."
    if not verdict.counts:
        return replace(stored, standing=Standing(None, why))
    if verdict.passed_over:
        opt.warn(why)
    return stored
