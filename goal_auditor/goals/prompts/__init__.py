"""What the host says to the agent."""

from collections.abc import Sequence
from pathlib import Path
from string import Template

from goal_auditor.core.objections import objections
from goal_auditor.core.report import Finding, Report
from goal_auditor.core.run import Goal, UserMessage
from goal_auditor.core.text import cut, one_line, printable
from goal_auditor.system.installation import shipped_text

MAX_OBJECTIONS_CHARS = 16_000


APPROVAL_VOID = "The project changed after the goal was approved, so that approval is void. Claim again."
APPROVAL_STANDS = "Your approval stands for as long as no file changes. If you change one, claim again."
AFTER_OUTAGE = "Your provider was unavailable for a while. Carry on with the goal, from where you stopped."
TIMED_OUT = "Your last turn was stopped at its time limit, with every process that it had started. Your edits are kept."


def start(goal: Goal, how_to_claim: str) -> str:
    return _fill("start.txt", goal=goal.text, how_to_claim=how_to_claim)


def continuation(
    goal: Goal, how_to_claim: str, news: Sequence[str] = (), waived: Sequence[Finding] = ()
) -> str:
    parts = [_from_user(message) for message in goal.messages]
    parts += news
    if waived:
        accepted = "\n".join(f"- {one_line(finding.message, 400)}" for finding in waived)
        parts.append(f"The user has accepted these findings as they are. Do not act on them:\n{accepted}")
    if goal.objections:
        parts.append(f"Objections still open:\n{_listed(goal.objections)}")
    text = "".join(f"\n{part}\n" for part in parts)
    return _fill("continue.txt", goal=goal.text, how_to_claim=how_to_claim, news=text)


def verdict(report: Report) -> str:
    """The result of `update_goal`."""
    if report.approved:
        approved = f"Approved. {report.message} Backing: {report.backing}."
        return f"{approved}\nChange nothing more: any edit voids this approval."
    if not report.reason.not_done:
        lines = [f"Not approved: the claim could not be audited ({report.reason}). {report.message}"]
    else:
        lines = [f"Not approved ({report.reason}). {report.message}"]
    if report.repeats:
        lines.append("This claim and this tree were already judged. Change the work before claiming again.")
    found = objections(report)
    if found:
        lines.append(_listed(found))
    return printable("\n".join(lines))


def closed(goal: Goal) -> str:
    """The result of `update_goal` on a goal that is not open."""
    state = goal.state
    if state.status == "complete":
        return "The goal is already complete."
    return f"The goal is paused ({state.pause_reason}). {state.pause_detail} Stop working now."


def _from_user(message: UserMessage) -> str:
    head = "The user wrote to you"
    if message.answers:
        head = f'You were blocked ("{one_line(message.answers, 1000)}"), and the user answered'
    return f"{head}:\n<message>\n{message.text}\n</message>"


def _listed(found: Sequence[str]) -> str:
    items = "\n".join("- " + printable(text).replace("\n", "\n  ") for text in found)
    # The text quotes the project and a model, so it must not be able to close its own block.
    quoted = cut(items, MAX_OBJECTIONS_CHARS).replace("</objections", "<\\/objections")
    return f"<objections>\n{quoted}\n</objections>"


def _fill(name: str, **values: str) -> str:
    return Template(shipped_text(Path(__file__).with_name(name))).substitute(values)
