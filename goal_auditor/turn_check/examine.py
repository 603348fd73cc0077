"""Ask a model about the claims that the host could not settle."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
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
from goal_auditor.core.turn_report import Correction, TurnClaim
from goal_auditor.core.verdict import read_replies, without_thinking
from goal_auditor.isolation import Box
from goal_auditor.models import Model
from goal_auditor.models.protocol import Tool
from goal_auditor.pipeline import AuditContext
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
_NO_STATUS = "Your reply had no line `STATUS: verified`, `STATUS: failed` or `STATUS: unsure`."
_NO_EVIDENCE = "A claim is verified only by evidence of your own, and none of your tool calls has succeeded."


@dataclass(frozen=True)
class Dossier:
    """What the model is shown."""

    turn: Transcript
    settled: Sequence[TurnClaim]
    outstanding: Sequence[Claim]
    """False claims of the turn before."""
    changed: Sequence[str]
    diff: str


@dataclass
class Examination:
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
    context: AuditContext, model: Model, box: Box, persona: Persona, dossier: Dossier
) -> Examination:
    found = Examination()
    rules = Template(files(__package__).joinpath("rules.txt").read_text("utf-8"))
    assignment = Assignment(
        system=f"{persona.prompt}\n\n{rules.substitute(data_rule=DATA_RULE).strip()}",
        message=_briefing(dossier),
        tools=persona.tools,
        reminder=_reminder,
        extra_tools=[OfferedTool(_PROMPT, found.take_advice, is_evidence=False)],
    )
    _read(await investigate(model, box, assignment, context.budget, context.emit), found)
    return found


def _briefing(dossier: Dossier) -> str:
    turn, settled = dossier.turn, dossier.settled
    open_points = [claim for claim in settled if claim.status == "unverified"]
    sections = [
        ("What the agent was asked, for context only", "request", cut(turn.request, MAX_SECTION_CHARS)),
        ("Its working directory in the project", "directory", "" if turn.cwd == "." else turn.cwd),
        ("Its tool calls in this turn", "actions", turn.actions()),
        (
            "The files that changed in this turn",
            "changes",
            cut("\n".join(dossier.changed), MAX_SECTION_CHARS),
        ),
        ("The diff since verification began", "diff", dossier.diff),
        (
            "Settled by the host; do not repeat these",
            "settled",
            _listed(c for c in settled if c not in open_points),
        ),
        ("The host could not settle these; give each a line", "unsettled", _listed(open_points)),
        (
            "False claims of its last turn. Give each a line, unless the agent has plainly taken it back",
            "outstanding",
            _listed(dossier.outstanding),
        ),
        ("What the agent said, which you are to verify", "said", turn.said or "(nothing)"),
    ]
    shown = [f"{title}:\n{as_data(label, text)}" for title, label, text in sections if text]
    return "\n\n".join(shown if dossier.changed else ["No file changed in this turn.", *shown])


def _listed(claims: Iterable[Claim]) -> str:
    return "\n".join(one_line(f"{claim.status}: {claim.text} — {claim.evidence}", 800) for claim in claims)


def _claims(replies: Sequence[str]) -> Sequence[Claim]:
    return read_replies([_STATUS.sub("", reply) for reply in replies]).claims


def _statuses(reply: str) -> set[str]:
    return {word.lower() for word in _STATUS.findall(without_thinking(reply))}


def _reminder(reply: str, commands: Sequence[ToolUse]) -> str | None:
    problems = [] if _statuses(reply) else [_NO_STATUS]
    if not any(use.ok for use in commands) and any(claim.status == "passed" for claim in _claims([reply])):
        problems.append(_NO_EVIDENCE)
    return "\n".join([*problems, "This is the only reminder."]) if problems else None


def _read(inquiry: Investigation, found: Examination) -> None:
    """Whatever is unclear or at odds in the reply is read the way that is worse for the agent's word."""
    found.usage = inquiry.usage
    if inquiry.failure:
        found.advice, found.doubt = None, f"The verifier failed ({inquiry.failure}). {inquiry.error}"
        return
    statuses, looked = _statuses(inquiry.reply), any(use.ok for use in inquiry.commands)
    worst_first = sorted(_claims(inquiry.replies), key=lambda claim: claim.status == "passed")
    for claim in worst_first[:MAX_CLAIMS]:
        unproven = claim.status == "passed" and not (looked and statuses)
        stated = TurnClaim(**claim.model_dump(), settled_by="model")
        found.claims.append(stated.model_copy(update=_UNPROVEN) if unproven else stated)
    found.needs = " ".join(_NEEDED.findall(without_thinking(inquiry.reply))).strip()[:MAX_ADVICE_CHARS]
    standing = {claim.status for claim in found.claims}
    if ("failed" in statuses or found.advice) and "failed" not in standing:
        prose = cut(_STATUS.sub("", without_thinking(inquiry.reply)).strip(), MAX_ADVICE_CHARS)
        found.objection = found.advice.message if found.advice else prose or "It gave no reason."
    if not statuses:
        found.doubt = "The verifier gave no status, even after a reminder. Use a stronger model."
    elif "unsure" in statuses and "unverified" not in standing:
        found.doubt = "The verifier is unsure."
