"""A goal as it is stored, and the result of a run."""

import os
from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from goal_auditor.core.goal import GoalState, PauseReason
from goal_auditor.core.reason import EXIT_APPROVED, EXIT_CANCELLED, EXIT_PAUSED
from goal_auditor.core.report import SCHEMA_VERSION, Backing, Record, Report, Text, Usage
from goal_auditor.core.turn_report import TurnReport

COMPLETE = "The goal is complete: an audit approved the project as the agent left it."


CONTRACT_WORDS = ("auto", "off")


def contract_choice(text: str | None, start: str | os.PathLike[str] = ".") -> str | None:
    """`auto`, `off`, or a path made absolute from `start`, so that it names one file in every process."""
    if text is None or not text.strip():
        return text
    if text.strip().lower() in CONTRACT_WORDS:
        return text.strip().lower()
    return os.path.abspath(os.path.join(start, os.path.expanduser(text.strip())))


def absolute_paths(files: Iterable[str | os.PathLike[str]]) -> tuple[str, ...]:
    return tuple(os.path.abspath(os.path.expanduser(file)) for file in files)


class AuditOptions(Record):
    """The flags that every kind of audit shares. None leaves the choice to the settings."""

    checks: tuple[Text, ...] = ()
    use_model: bool = True
    sandbox: str | None = None
    setup: Text | None = None
    untrusted: bool = False
    contract: Text | None = None
    """`auto`, `off` or the absolute path of a file."""
    require: str | None = None
    env: tuple[Text, ...] = ()
    """Each is `NAME=VALUE`, or a `NAME` whose value comes from the host."""
    env_files: tuple[Text, ...] = ()
    """Absolute paths."""
    services: tuple[Text, ...] = ()

    def as_settings(self) -> dict[str, object]:
        """The flags that stand for a setting, by its field's name. None means not given."""
        flags: dict[str, object] = self.model_dump(include={"sandbox", "setup", "contract", "require"})
        last_words = {word.partition("=")[0]: word for word in self.env}.values()
        flags["env"] = dict(word.split("=", 1) for word in last_words if "=" in word) or None
        flags["pass_env"] = [word for word in last_words if word.isidentifier()] or None
        flags["services"] = {name.strip().lower(): {} for name in self.services} or None
        return flags


ACCEPT_ALL = "all"


class Consent(Record):
    """What the user allows when a goal is set again or resumed."""

    fresh: bool = False
    """Keep nothing of an unfinished goal with the same text."""
    settings: str | None = None
    """`ACCEPT_ALL`, or the token of a `SettingsChanged`."""


NO_CONSENT = Consent()


class AgentPlan(Record):
    """How to start the agent, and start it again on `resume`."""

    command: tuple[Text, ...]
    claim_on_exit: bool = False
    acp: bool = False
    verify_turns: bool = False
    confined: bool = False
    conversation: str | None = None
    """The agent's own id for its conversation, once it has one."""

    @property
    def program(self) -> str:
        return self.command[0].rpartition("/")[2]


class Turn(Record):
    """One turn of the agent's."""

    index: int
    started_at: datetime
    duration_ms: int
    tool_calls: int
    changed: bool
    error: Text | None = None
    usage: Usage = Usage()


class UserMessage(Record):
    """What the user told the agent with `resume --message`."""

    before_turn: int
    text: Text
    answers: Text = ""
    """Why the agent was blocked, if it was."""


class Goal(Record):
    id: str
    text: Text
    root: Text
    created_at: datetime
    baseline: str | None
    options: AuditOptions
    agent: AgentPlan | None = None
    state: GoalState = GoalState()
    objections: tuple[Text, ...] = ()
    """What the latest audit that reached a judgement found wanting."""
    turns: tuple[Turn, ...] = ()
    turn_reports: tuple[TurnReport, ...] = ()
    contract_usage: Usage = Usage()
    """What it cost to write its contract. No audit's usage includes that."""
    messages: tuple[UserMessage, ...] = ()


class RunResult(Record):
    """The outcome of `run` or `resume`."""

    schema_version: int = SCHEMA_VERSION
    id: str
    status: Literal["complete", "paused"]
    pause_reason: PauseReason | None
    turns: int
    audits: tuple[Report, ...]
    usage: Usage
    """The agent's, the contract writer's, the auditor's and the turn check's together."""
    goal: Text
    root: Text
    message: Text
    """Why, and what to do next."""
    timeline: tuple[Turn, ...] = ()
    turn_reports: tuple[TurnReport, ...] = ()
    """Empty without --verify-turns."""
    backing: Backing | None = None
    """That of the approval or, in a paused run, of the latest audit."""
    confined: bool = False
    """Whether the agent was confined from the run's start."""

    @property
    def exit_code(self) -> int:
        if self.status == "complete":
            return EXIT_APPROVED
        if self.pause_reason == "aborted":
            return EXIT_CANCELLED
        return EXIT_PAUSED

    @classmethod
    def of(cls, goal: Goal, audits: tuple[Report, ...]) -> "RunResult":
        """A goal that is still open, as after a crash, counts as paused."""
        status: Literal["complete", "paused"] = "complete"
        message = COMPLETE
        if goal.state.status != "complete":
            status = "paused"
            message = goal.state.pause_detail or "The run has not finished."
            if goal.agent:
                message += f"\nContinue with: goal-auditor resume {goal.id}"
        spenders: list[Turn | Report | TurnReport] = [*goal.turns, *audits, *goal.turn_reports]
        backing = None
        for audit in audits:
            if audit.approved or status == "paused":
                backing = audit.backing
        return cls(
            id=goal.id,
            status=status,
            pause_reason=goal.state.pause_reason,
            turns=len(goal.turns),
            audits=audits,
            usage=Usage.total([goal.contract_usage, *(spender.usage for spender in spenders)]),
            goal=goal.text,
            root=goal.root,
            message=message.strip(),
            timeline=goal.turns,
            turn_reports=goal.turn_reports,
            backing=backing,
            confined=goal.agent is not None and goal.agent.confined,
        )
