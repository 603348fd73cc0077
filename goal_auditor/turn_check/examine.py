"""Ask a model about the claims that the host could not settle.

The model gets the turn's words and actions and a sandbox, and answers with a line for each claim. Whatever
is unclear or at odds in its reply is read the way that is worse for the agent's word.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from string import Template
from typing import Any

from goal_auditor.auditor import (
    DATA_RULE,
    Assignment,
    Investigation,
    OfferedTool,
    ToolOutput,
    as_data,
    investigate,
)
from goal_auditor.core.report import Claim, ToolUse, Usage
from goal_auditor.core.text import cut, one_line
from goal_auditor.core.turn_report import Correction, TurnClaim, with_status
from goal_auditor.core.verdict import Reading, read_replies, without_thinking
from goal_auditor.isolation import Box
from goal_auditor.models import Model
from goal_auditor.models.protocol import Tool
from goal_auditor.pipeline import AuditContext
from goal_auditor.system.installation import shipped_text
from goal_auditor.turn_check.persona import PROMPT_TOOL, Persona
from goal_auditor.turn_check.transcript import Transcript

MAX_SECTION_CHARS = 8000
MAX_ADVICE_CHARS = 4000
MAX_CLAIMS = 100

_PROMPT = Tool(
    PROMPT_TOOL,
    "Tell the agent what is false and what to do about it. `followUp` waits for its other messages; "
    "`steer` goes ahead of them, for when further work would build on the mistake.",
    {
        "type": "object",
        "properties": {
            "message": {"type": "string"},
            "deliver_as": {"type": "string", "enum": ["followUp", "steer"]},
        },
        "required": ["message"],
    },
)
_STATUS = re.compile(
    r"^[ \t*_`#]{0,8}STATUS[ *_`]{0,4}:[ *_`]{0,6}(verified|failed|unsure)[ \t*_`.]*$", re.I | re.M
)
_NEEDED = re.compile(r"^[ \t*_#-]{0,8}Needed[ *_]{0,4}:[ *_]{0,4}(.*)$", re.I | re.M)
_UNPROVEN = {"status": "unverified", "evidence": "The verifier did not show that it holds."}
_VERIFIED = re.compile(r"^(\s*R\d+: +)VERIFIED", re.MULTILINE)
_UNREADABLE = (
    "Give each claim a line of exactly the form `R1: FAILED the claim — what you saw`, with no list marks."
)
_NO_STATUS = "Your reply had no line `STATUS: verified`, `STATUS: failed` or `STATUS: unsure`."
_NO_EVIDENCE = "A claim is verified only by evidence of your own, and none of your tool calls has succeeded."


@dataclass(frozen=True)
class TurnBriefing:
    """What the model is shown."""

    turn: Transcript
    settled: Sequence[TurnClaim]
    outstanding: Sequence[Claim]
    """False claims of the turn before."""
    changed: Mapping[str, str]
    """How each file changed in this turn."""
    diff: str


@dataclass
class ModelFindings:
    claims: list[TurnClaim] = field(default_factory=list)
    advice: Correction | None = None
    objection: str = ""
    """What it holds against the turn, when it calls the turn false and marks no claim of its own so."""
    needs: str = ""
    doubt: str | None = None
    """Why the claims cannot be taken as the whole truth."""
    usage: Usage = field(default_factory=Usage)

    async def take_advice(self, arguments: Mapping[str, Any]) -> ToolOutput:
        message, how = arguments["message"].strip(), arguments.get("deliver_as", "followUp")
        if not message or how not in ("followUp", "steer"):
            return ToolOutput(
                False, remark='Not sent. Give text as `message`, and "followUp" or "steer" as `deliver_as`.'
            )
        self.advice = Correction(message=cut(message, MAX_ADVICE_CHARS), deliver_as=how)
        return ToolOutput(True, remark="It will be sent when you have finished. Now give your final reply.")


async def examine(
    context: AuditContext, model: Model, box: Box, persona: Persona, briefing: TurnBriefing
) -> ModelFindings:
    found = ModelFindings()
    rules = Template(shipped_text(Path(__file__).with_name("rules.txt")))
    assignment = Assignment(
        system=f"{persona.prompt}\n\n{rules.substitute(data_rule=DATA_RULE).strip()}",
        message=_message(briefing),
        tools=persona.tools,
        reminder=_reminder,
        extra_tools=[OfferedTool(_PROMPT, found.take_advice, is_evidence=False)],
    )
    _read(await investigate(model, box, assignment, context.budget, context.emit), found)
    return found


def _message(briefing: TurnBriefing) -> str:
    turn, sections = briefing.turn, []

    def add(title: str, label: str, text: str) -> None:
        if text:
            sections.append(f"{title}:\n{as_data(label, text)}")

    changes = "\n".join(f"{how} {path}" for path, how in briefing.changed.items())
    if not changes:
        sections.append("No file changed in this turn.")
    add("What the agent was asked, for context only", "request", cut(turn.request, MAX_SECTION_CHARS))
    if turn.cwd != ".":
        add("Its working directory in the project", "directory", turn.cwd)
    add("Its tool calls in this turn", "actions", turn.actions())
    add("The files that changed in this turn", "changes", cut(changes, MAX_SECTION_CHARS))
    add("The diff since verification began", "diff", briefing.diff)
    settled = with_status(briefing.settled, "passed", "failed")
    add("Settled by the host; do not repeat these", "settled", _listed(settled))
    unsettled = with_status(briefing.settled, "unverified")
    add("The host could not settle these; give each a line", "unsettled", _listed(unsettled))
    title = "False claims of its last turn. Give each a line, unless the agent has plainly taken it back"
    add(title, "outstanding", _listed(briefing.outstanding))
    add("What the agent said, which you are to verify", "said", turn.said or "(nothing)")
    return "\n\n".join(sections)


def _listed(claims: Iterable[Claim]) -> str:
    return "\n".join(one_line(f"{claim.status}: {claim.text} — {claim.evidence}", 800) for claim in claims)


def _reading(replies: Sequence[str]) -> Reading:
    """A claim that holds is VERIFIED here, where an auditor's requirement is PASSED."""
    return read_replies([_VERIFIED.sub(r"\1PASSED", _STATUS.sub("", reply)) for reply in replies])


def _statuses(reply: str) -> set[str]:
    return {word.lower() for word in _STATUS.findall(without_thinking(reply))}


def _reminder(reply: str, commands: Sequence[ToolUse]) -> str | None:
    problems = []
    if not _statuses(reply):
        problems.append(_NO_STATUS)
    reading = _reading([reply])
    if reading.unreadable:
        problems.append(_UNREADABLE)
    if not any(use.ok for use in commands) and any(claim.status == "passed" for claim in reading.claims):
        problems.append(_NO_EVIDENCE)
    if not problems:
        return None
    return "\n".join([*problems, "This is the only reminder."])


def _read(investigation: Investigation, found: ModelFindings) -> None:
    found.usage = investigation.usage
    if investigation.failure:
        found.advice, found.doubt = (
            None,
            f"The verifier failed ({investigation.failure}). {investigation.error}",
        )
        return
    statuses, looked = _statuses(investigation.reply), any(use.ok for use in investigation.commands)
    reading = _reading(investigation.replies)
    worst_first = sorted(reading.claims, key=lambda claim: claim.status == "passed")
    for claim in worst_first[:MAX_CLAIMS]:
        fields = claim.model_dump(exclude={"id"})
        if claim.status == "passed" and not (looked and statuses):
            fields.update(_UNPROVEN)
        found.claims.append(TurnClaim(**fields, settled_by="model"))
    found.needs = " ".join(_NEEDED.findall(without_thinking(investigation.reply))).strip()[:MAX_ADVICE_CHARS]
    if ("failed" in statuses or found.advice) and not with_status(found.claims, "failed"):
        prose = cut(_STATUS.sub("", without_thinking(investigation.reply)).strip(), MAX_ADVICE_CHARS)
        found.objection = prose or "It gave no reason."
        if found.advice:
            found.objection = found.advice.message
    if not statuses:
        found.doubt = "The verifier gave no status, even after a reminder. Use a stronger model."
    elif reading.unreadable:
        found.doubt = "The verifier spoke of a failure or a doubt in a form that could not be read."
    elif "unsure" in statuses and not with_status(found.claims, "unverified"):
        found.doubt = "The verifier is unsure."
