"""The tools that turn an auditor's beliefs into evidence: `prove`, `assess`, and `bash` on the old code.

`ProofTools` serves one conversation. It keeps the proofs that the model files and what the model has
concluded so far, and tells the model at once what each proof is worth, so that it can mend a bad one.
"""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any

from goal_auditor.auditor.arguments import (
    BOOLEAN,
    STRING,
    BadCall,
    define_tool,
    described,
    list_of,
    object_of,
    one_of,
)
from goal_auditor.auditor.briefing import shown_run
from goal_auditor.auditor.tools import TOOLS, OfferedTool, SandboxTools, ToolOutput
from goal_auditor.core import proofs as rules
from goal_auditor.core.evidence import Evidence
from goal_auditor.core.proofs import ProofRequest
from goal_auditor.core.report import Answer, Claim, Proof
from goal_auditor.core.text import line_ranges, one_line
from goal_auditor.core.verdict import Reading, followed_by, read_reply, worst_of_each
from goal_auditor.isolation.protocol import Box, OpenBox

MAX_PROOFS = 100

COMMAND = described(
    STRING,
    "A self-contained shell script, run at the project's top. Exit 0 means that the requirement holds. "
    "Start it with `set -e`, use relative paths, and write any file that it needs with a here-document.",
)
EXPECT = described(
    one_of("changed", "kept", "text"),
    "changed: fails on the old code, passes on the new. kept: passes on both. "
    "text: as changed, for what is read and not run (docs, configuration, a removal).",
)
FAILS_WITH = described(STRING, "For changed and text: literal text that the failure on the old code prints.")

_BASH = define_tool(
    "bash",
    f"{TOOLS['bash'].description} With `baseline`, it runs on the old code, at the same path.",
    ["command"],
    command=STRING,
    baseline=BOOLEAN,
)
_PROVE = define_tool(
    "prove",
    "Have the host run a command on the old and on the new code, each in a fresh copy that holds none of "
    "your files. It answers with both outputs, what the proof is worth, and which changed lines ran.",
    ["requirement", "command", "expect"],
    requirement=described(STRING, "The id of a requirement (R1), or of the finding that this replaces (F1)."),
    command=COMMAND,
    expect=EXPECT,
    fails_with=FAILS_WITH,
)
_ASSESS = define_tool(
    "assess",
    "Hand in your assessment, once you have seen your proofs' results. Then give the verdict.",
    ["requirements", "confidence"],
    requirements=list_of(
        object_of(
            ["id", "text", "status"],
            id=STRING,
            text=STRING,
            status=one_of("passed", "failed", "unverified"),
            detail=described(STRING, "What you saw. For a failure, enough for the agent to fix it."),
        )
    ),
    findings=list_of(object_of(["id", "cleared"], id=STRING, cleared=BOOLEAN, reason=STRING)),
    notes=described(STRING, "Anything else that the user should know. It decides nothing."),
    confidence={"type": "number", "minimum": 0, "maximum": 1, "description": "That the whole goal is met."},
)

_MEANING = {
    "valid": "It counts.",
    "flaky": "Two runs on the new code disagree, so it shows nothing. If the goal's code is what varies, repeat "
    "it in a loop until it fails for sure.",
    "fails": "It is a counterexample. If the work is at fault, fail the requirement; the agent gets this command. "
    "If your command is at fault, file a corrected one under the same id, or the goal is refused.",
    "vacuous": "The old code does not behave as you expected, so it shows nothing about the change. Try again.",
    "idle": "It ran none of the changed code. Call that code, through the entry point that a user would use. "
    "If the requirement is about docs, types or added tests, file it as `text`.",
}


@dataclass(frozen=True)
class Prover:
    """What the host does for a model that wants to compare the old code with the new."""

    prove: Callable[[ProofRequest], Awaitable[Proof]]
    open_old_box: OpenBox | None
    """None when there is no baseline."""


class ProofTools:
    def __init__(
        self, prover: Prover, evidence: Evidence, box: Box, timeout_s: float | None, stack: AsyncExitStack
    ) -> None:
        """A box on the old code is opened when first asked for, and lasts as long as `stack`."""
        self.proofs: list[Proof] = []
        self.reading = Reading()
        self._prover = prover
        self._evidence = evidence
        self._new_code = SandboxTools(box, timeout_s)
        self._old_code: SandboxTools | None = None
        self._stack = stack

    def offer(self) -> list[OfferedTool]:
        return [
            OfferedTool(_BASH, self._bash),
            OfferedTool(_PROVE, self._prove),
            OfferedTool(_ASSESS, self._assess, is_evidence=False),
        ]

    def hear(self, reply: str) -> None:
        self.reading = followed_by(self.reading, read_reply(reply))

    async def _bash(self, arguments: dict[str, Any]) -> ToolOutput:
        if not arguments.get("baseline"):
            return await self._new_code.use("bash", arguments)
        if self._prover.open_old_box is None:
            raise BadCall("There is no baseline, so there is no old code to run.")
        if self._old_code is None:
            box = await self._stack.enter_async_context(self._prover.open_old_box())
            self._old_code = SandboxTools(box, self._new_code.timeout_s)
        return await self._old_code.use("bash", arguments)

    async def _prove(self, arguments: dict[str, Any]) -> ToolOutput:
        if len(self.proofs) >= MAX_PROOFS:
            raise BadCall(f"An audit takes at most {MAX_PROOFS} proofs. Hand in your assessment.")
        proof = await self._prover.prove(ProofRequest(**arguments))
        self.proofs.append(proof)
        parts = [shown_run("Old code", proof.before), shown_run("New code", proof.after)]
        for lines in proof.lines:
            ran, not_run = line_ranges(lines.ran), line_ranges(lines.not_run)
            parts.append(f"Changed lines of {lines.file}: ran {ran}; did not run {not_run}")
        remark = f"Status: {proof.status}. {_MEANING[proof.status]}"
        if proof.status == "fails" and proof.expect == "changed":
            remark += " That one must be `changed` too."
        return ToolOutput(proof.status == "valid", "\n".join(parts), remark)

    async def _assess(self, arguments: dict[str, Any]) -> ToolOutput:
        claims, answers = [], []
        for item in arguments["requirements"]:
            name, detail = one_line(item["id"], 40).upper(), item.get("detail", "")
            claims.append(Claim(id=name, text=item["text"], status=item["status"], evidence=detail))
        if not claims:
            raise BadCall("`requirements` is empty. List each requirement of the goal.")
        for item in arguments.get("findings", ()):
            name = one_line(item["id"], 40).upper()
            answers.append(Answer(finding=name, cleared=item["cleared"], reason=item.get("reason", "")))
        assessment = Reading(
            claims=worst_of_each(claims),
            answers=tuple(answers),
            confidence=arguments["confidence"],
            notes=arguments.get("notes", ""),
            assessed=True,
        )
        self.reading = followed_by(self.reading, assessment)
        return ToolOutput(True, remark=" ".join(["Recorded.", *self._warnings(), "Now give your verdict."]))

    def _warnings(self) -> list[str]:
        """What would undo an approval, in a form that the model can still put right."""
        if any(claim.status != "passed" for claim in self.reading.claims):
            return []
        warnings = []
        for proof in rules.counterexamples([*self._evidence.proofs, *self.proofs]):
            name = one_line(proof.requirement, 60)
            warnings.append(f"A proof of {name} fails, and refuses the goal unless a valid one replaces it.")
        for name in self.undismissed(self.reading.answers):
            warnings.append(f"{name} stands until you give a reason, and a valid proof under the id {name}.")
        return warnings

    def undismissed(self, answers: Sequence[Answer]) -> list[str]:
        """The contract's findings that are called cleared, but lack a reason or a proof to replace them."""
        latest = {answer.finding: answer for answer in answers}
        names = []
        for finding in self._evidence.suspects:
            answer = latest.get(finding.id)
            if finding.proof is None or answer is None or not answer.cleared:
                continue
            replaced = rules.has_replacement(self._evidence.proofs[finding.proof], finding.id, self.proofs)
            if not (replaced and answer.reason.strip()):
                names.append(finding.id)
        return names
