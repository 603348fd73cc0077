"""A past audit or run, with all that a page about it needs."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from goal_auditor.core.errors import GoalAuditorError, UsageError
from goal_auditor.core.identity import now
from goal_auditor.core.journal import TurnLog
from goal_auditor.core.reason import Reason
from goal_auditor.core.report import Report
from goal_auditor.core.run import Goal, RunResult, UserMessage
from goal_auditor.core.text import count, one_line
from goal_auditor.store import Store
from goal_auditor.workspace import Workspace


@dataclass(frozen=True)
class Standing:
    """Whether an approval is about the project as it is now."""

    matches: bool | None
    """None if that cannot be told."""
    message: str
    checked_at: datetime = field(default_factory=now)


@dataclass(frozen=True)
class Audit:
    report: Report
    diff: str | None = None


@dataclass(frozen=True)
class Stored:
    """One audit alone, or a run with its audits, the oldest first."""

    audits: tuple[Audit, ...]
    run: RunResult | None = None
    standing: Standing | None = None
    """None unless it ended in an approval."""
    logs: Mapping[int, TurnLog] = field(default_factory=dict)
    """By the turn's number. A long run has lost its first, and one that release 0.1 stored has none."""
    messages: tuple[UserMessage, ...] = ()

    @property
    def record(self) -> Report | RunResult:
        return self.run or self.audits[0].report

    @property
    def exit_code(self) -> int:
        lapsed = self.standing is not None and not self.standing.matches
        return Reason.TREE_CHANGED.exit_code if lapsed else self.record.exit_code


def load(store: Store, prefix: str, *, commit: bool = False) -> Stored:
    """With `commit`, an approval stands only if HEAD holds its files."""
    report, goal = store.audit(prefix), store.goal(prefix)
    if report and goal:
        raise UsageError(f"{prefix} starts several ids ({report.id}, {goal.id}). Give more of it.")
    if report:
        standing = standing_of(report, store.directory, commit=commit) if report.approved else None
        return Stored((Audit(report, store.diff(report.id)),), standing=standing)
    if goal is None:
        raise UsageError(
            f"No audit or run has the id {one_line(prefix, 40)!r}. `goal-auditor history` lists them."
        )
    run = RunResult.of(goal, tuple(store.audits(goal_id=goal.id)))
    approval = next((audit for audit in reversed(run.audits) if audit.approved), None)
    standing = (
        standing_of(approval, store.directory, commit=commit)
        if approval and run.status == "complete"
        else None
    )
    audits = tuple(Audit(audit, store.diff(audit.id)) for audit in run.audits)
    logs = {log.index: log for log in store.turn_logs(goal.id)}
    return Stored(audits, run, standing, logs, goal.messages)


def turn_log(store: Store, goal: Goal, index: int) -> TurnLog:
    if not 1 <= index <= len(goal.turns):
        raise UsageError(f"Run {goal.id} has no turn {index}: it has had {count(len(goal.turns), 'turn')}.")
    log = store.turn_log(goal.id, index)
    if log is None:
        raise UsageError(
            f"Turn {index} of run {goal.id} is not on record. Only a long run's latest turns are kept, "
            "and release 0.1 kept none."
        )
    return log


def standing_of(approval: Report, state_dir: Path, *, commit: bool = False) -> Standing:
    unknown = "It is not known whether this approval still matches the project."
    if not (os.path.isabs(approval.root) and os.path.isdir(approval.root)):
        return Standing(None, f"{unknown} It is not a directory on this machine.")
    try:
        workspace = Workspace(Path(approval.root), state_dir)
        baseline = workspace.load_baseline(approval.baseline)
        tree = workspace.snapshot(baseline).tree
        if commit and tree.fingerprint == approval.fingerprint:
            return _standing_of_head(workspace.uncommitted_files(baseline))
    except GoalAuditorError as error:
        return Standing(None, f"{unknown} {error}")
    if tree.fingerprint == approval.fingerprint:
        return Standing(
            True, "This approval still matches the project: its files are those that were audited."
        )
    return Standing(
        False, "The project has changed since, so this approval no longer covers it. Audit again."
    )


def _standing_of_head(uncommitted: list[str]) -> Standing:
    if not uncommitted:
        return Standing(True, "This approval covers HEAD: its files are those that were audited.")
    files = one_line(", ".join(uncommitted), 300)
    return Standing(
        False, f"This approval does not cover HEAD, which differs in {files}. Commit what was approved."
    )
