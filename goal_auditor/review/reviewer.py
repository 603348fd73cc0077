"""The auditor as a reviewer who is independent of the fixer."""

import re
from collections.abc import Sequence
from pathlib import Path
from string import Template
from typing import Literal

from goal_auditor.auditor import DATA_RULE, Assignment, Investigation, as_data, investigate
from goal_auditor.core.errors import AuditFault
from goal_auditor.core.events import Event, step
from goal_auditor.core.objections import objections
from goal_auditor.core.reason import Reason
from goal_auditor.core.report import ToolUse, Usage
from goal_auditor.core.review import Review, ReviewLoop, Route
from goal_auditor.core.text import cut
from goal_auditor.core.verdict import read_replies, verdict_of, without_thinking
from goal_auditor.pipeline import AuditContext, Submission, audit
from goal_auditor.skills import REVIEW, guide
from goal_auditor.system.installation import shipped_text
from goal_auditor.workspace import Snapshot

MAX_BASIS_CHARS = 20_000

_ROUTE = re.compile(r"^\W{0,6}route\W{1,6}(fix|simplify)\W*$", re.MULTILINE)
_AIMS: dict[Route, str] = {
    "fix": "The fault that this review found is fixed, and the change brings no new fault.",
    "simplify": "The code is simplified as this review asked, and behaves exactly as it did before.",
}


class ReviewFailed(AuditFault):
    """No review was given, so the pass stays where it was."""

    def __init__(self, reason: Reason, why: str | None) -> None:
        super().__init__(f"There is no review. {why} The same command resumes the pass.")
        self.reason = reason  # type: ignore[misc]


def template(name: str, **values: str) -> str:
    return Template(shipped_text(Path(__file__).with_name(name))).substitute(values).strip()


async def first_review(context: AuditContext, loop: ReviewLoop, snapshot: Snapshot) -> tuple[Review, Usage]:
    model, open_box = await context.model(), await context.boxes(snapshot)
    assignment = Assignment(
        system=template("reviewer.txt", data_rule=DATA_RULE, guide=guide(REVIEW)),
        message=f"Review this scope. Your tools start in the project.\n{as_data('scope', loop.scope)}",
        reminder=_reminder,
    )
    with step(context.emit, f"First review ({model.ref})") as outcome:
        async with open_box() as box:
            investigation = await investigate(model, box, assignment, context.budget, context.emit)
        verdict, basis = _conclusion(investigation)
        outcome.detail = "clean" if verdict == "clean" else "a finding"
    route: Route | None = None
    if verdict == "finding":
        route = "fix"
        if _ROUTE.findall(basis.lower())[-1:] == ["simplify"]:
            route = "simplify"
    review = Review(verdict=verdict, route=route, basis=cut(basis, MAX_BASIS_CHARS), reviewer=str(model.ref))
    return review, investigation.usage


def _conclusion(investigation: Investigation) -> tuple[Literal["clean", "finding"], str]:
    """The verdict and its basis. A clean review needs a look at the code, and a finding needs words."""
    if investigation.failure:
        raise ReviewFailed(investigation.failure, investigation.error)
    reading = read_replies(investigation.replies)
    if reading.verdict is None:
        raise ReviewFailed(Reason.NO_VERDICT, "The reviewer gave no verdict, even after a reminder.")
    basis = "\n\n".join(filter(None, map(_prose, investigation.replies)))
    if reading.verdict != "approved" or any(claim.status == "failed" for claim in reading.claims):
        if not basis:
            raise ReviewFailed(Reason.UNVERIFIED, "The reviewer did not say what it found.")
        return "finding", basis
    if reading.unreadable or any(claim.status == "unverified" for claim in reading.claims):
        raise ReviewFailed(Reason.UNVERIFIED, "The reviewer called the scope clean, but spoke of a doubt.")
    looks = [f"{use.tool} {use.input}" for use in investigation.commands if use.ok]
    if not looks:
        raise ReviewFailed(Reason.UNVERIFIED, "The reviewer called the scope clean without looking at it.")
    return "clean", basis or "Examined with: " + "; ".join(looks)


async def final_review(context: AuditContext, loop: ReviewLoop) -> tuple[Review, Usage, str]:
    """An ordinary audit of the change, with the finding as its goal. Also returns the tree that it judged."""
    assert loop.change is not None
    goal = f"{_AIMS[loop.change.kind]}\n\nThe scope: {loop.scope}\n\nThe review:\n{loop.reviews[0].basis}"
    report = await audit(context, Submission(goal))
    context.emit(Event("verdict", report.reason, ok=report.approved, report=report))
    # With a changed tree there is nothing to resume: the state machine sees that no tree matches.
    moved = report.reason is Reason.TREE_CHANGED
    if not (report.approved or report.reason.not_done or moved):
        raise ReviewFailed(report.reason, report.message)
    verdict: Literal["clean", "finding"]
    if report.approved:
        verdict, said = "clean", [_prose(opinion.reply) for opinion in report.opinions[:1]]
    else:
        verdict, said = "finding", list(objections(report))
    basis = "\n".join([*filter(None, said), f"Audit {report.id}: {report.reason}."])
    review = Review(
        verdict=verdict, basis=cut(basis, MAX_BASIS_CHARS), reviewer=str(report.auditor or "host")
    )
    if moved:
        return review, report.usage, ""
    return review, report.usage, report.fingerprint or ""


def _prose(reply: str) -> str:
    text = without_thinking(reply).strip()
    if verdict_of(reply):
        return text.rpartition("\n")[0].strip()
    return text


def _reminder(reply: str, commands: Sequence[ToolUse]) -> str | None:
    verdict = verdict_of(reply)
    if verdict is None:
        lack = "Your reply did not end with a verdict."
    elif verdict == "approved" and not any(use.ok for use in commands):
        lack = "None of your tool calls has succeeded. Read the code before you call it clean."
    elif verdict == "disapproved" and not _prose(reply):
        lack = "Say what you found."
    else:
        return None
    return f"{lack} This is the only reminder. End with <approved/> or <disapproved/>, alone on its line."
