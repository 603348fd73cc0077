"""A report as the agent may see it.

A contract only tells while the agent cannot tune its work to it. So the agent learns which requirement
failed, and never a check's command or output. Leaving those fields out is not enough: the auditor has read
the checks that failed, and may quote them. So whatever it wrote is searched for pieces of them. A piece is
a line, a run of words, a quoted string or a made-up name; one that is also in the goal is no secret.

The auditor's counterexamples go through whole, unless they were copied from the contract. Its other proofs
are left out: a bad one is not the agent's concern, and a good one may be a repaired check of the contract.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from goal_auditor.core.events import Event
from goal_auditor.core.proofs import holds, replaces_a_contract_check
from goal_auditor.core.report import Opinion, Proof, Report

WITHHELD = "[withheld]"

MIN_LINE_CHARS = 8
RUN_TOKENS = 8

_TOKEN = re.compile(r"\w+|[^\w\s]")
_QUOTED = re.compile(r"""(?=("[^"\n]{3,200}"|'[^'\n]{3,200}'))""")
_MADE_UP_NAME = re.compile(r"(?=[\w-]*[A-Za-z])(?=[\w-]*\d)\w[\w-]{5,}|\b[A-Z][A-Z_-]{7,}")


class Secrets:
    """The pieces of some checks, and a way to take them out of a text."""

    def __init__(self, checks: Iterable[Proof], public: str) -> None:
        self._public = public
        self._lines: set[str] = set()
        self._runs: set[tuple[str, ...]] = set()
        self.values: set[str] = set()
        """The quoted strings and made-up names, which only a copy would share by chance."""
        for check in checks:
            self._learn(check.command)
            for run in (check.before, check.after):
                if run:
                    self._learn(run.output)
        self._runs -= set(_runs_of(_TOKEN.findall(public)))

    def _learn(self, text: str) -> None:
        self._runs.update(_runs_of(_TOKEN.findall(text)))
        for line in map(str.strip, text.splitlines()):
            if len(line) >= MIN_LINE_CHARS and line not in self._public:
                self._lines.add(line)
        for quoted in _QUOTED.findall(text):
            value = quoted[1:-1]
            if value not in self._public and re.search(r"\w", value):
                self.values.update([f'"{value}"', f"'{value}'", f"`{value}`"])
        for name in _MADE_UP_NAME.findall(text):
            if name not in self._public:
                self.values.add(name)

    def removed_from(self, text: str) -> str:
        hidden = bytearray(len(text))
        for piece in (*self._lines, *self.values):
            start = text.find(piece)
            while start >= 0:
                hidden[start : start + len(piece)] = b"\1" * len(piece)
                start = text.find(piece, start + len(piece))
        tokens = list(_TOKEN.finditer(text))
        for index, run in enumerate(_runs_of([token[0] for token in tokens])):
            if run in self._runs:
                start, end = tokens[index].start(), tokens[index + RUN_TOKENS - 1].end()
                hidden[start:end] = b"\1" * (end - start)
        for span in reversed(list(re.finditer(b"\1+", hidden))):
            text = text[: span.start()] + WITHHELD + text[span.end() :]
        return text


def _runs_of(tokens: Sequence[str]) -> list[tuple[str, ...]]:
    return [tuple(tokens[start : start + RUN_TOKENS]) for start in range(len(tokens) - RUN_TOKENS + 1)]


def for_agent(report: Report) -> Report:
    contract = [proof for proof in report.proofs if proof.from_contract]
    public = [report.goal]
    for check in contract:
        public.append(check.requirement)
    for change in report.changes:
        public.append(change.file)
    secrets = Secrets(contract, "\n".join(public))

    # The contract's checks come first, so the findings' indexes stay right.
    proofs = []
    for check in contract:
        withheld = {"command": WITHHELD, "fails_with": None, "before": None, "after": None, "lines": ()}
        proofs.append(check.model_copy(update=withheld))
    for proof in report.proofs:
        # An auditor that reached no judgement had no time to mend a faulty proof.
        if (
            proof.is_counterexample
            and report.reason.not_done
            and not replaces_a_contract_check(proof, report)
        ):
            proofs.append(_counterexample(proof, contract, "\n".join(public)))

    findings = []
    for finding in report.findings:
        answer = finding.answer and secrets.removed_from(finding.answer)
        waiver = finding.waiver
        if waiver:
            waiver = waiver.model_copy(update={"reason": secrets.removed_from(waiver.reason)})
        findings.append(finding.model_copy(update={"answer": answer, "waiver": waiver}))
    opinions = []
    for opinion in report.opinions:
        opinions.append(_opinion(opinion, secrets, has_contract=bool(contract)))
    claims = report.claims
    if opinions:
        claims = opinions[0].claims
    shown = {
        "proofs": tuple(proofs),
        "findings": tuple(findings),
        "opinions": tuple(opinions),
        "claims": claims,
    }
    return report.model_copy(update={**shown, "contract_files": ()})


def event_for_agent(event: Event) -> Event:
    """A proof is left out as it is tried, since it may turn out to be a bad one."""
    if event.report:
        return replace(event, report=for_agent(event.report))
    if event.kind == "tool" and event.text == "prove":
        return replace(event, detail="", ok=True)
    return event


def _counterexample(proof: Proof, contract: Sequence[Proof], public: str) -> Proof:
    """The auditor was shown only the checks that fail, so it can have copied no other."""
    for check in contract:
        if holds(check) or not _is_copy(proof, check, public):
            continue
        secrets = Secrets([check], public)
        after = proof.after and proof.after.model_copy(update={"output": WITHHELD})
        shown = {"command": secrets.removed_from(proof.command), "fails_with": None, "before": None}
        proof = proof.model_copy(update={**shown, "after": after})
    return proof


def _is_copy(proof: Proof, check: Proof, public: str) -> bool:
    """Two commands share imports and wrapping by chance, but not the whole text, nor most made-up values."""
    if "".join(check.command.split()) in "".join(proof.command.split()):
        return True
    command_only = check.model_copy(update={"before": None, "after": None})
    values = {value.strip("\"'`") for value in Secrets([command_only], public).values}
    shared = [value for value in values if value in proof.command]
    return 2 * len(shared) > len(values)


def _opinion(opinion: Opinion, secrets: Secrets, *, has_contract: bool) -> Opinion:
    remove = secrets.removed_from
    claims, answers, commands = [], [], []
    for claim in opinion.claims:
        claims.append(
            claim.model_copy(update={"text": remove(claim.text), "evidence": remove(claim.evidence)})
        )
    for answer in opinion.answers:
        answers.append(answer.model_copy(update={"reason": remove(answer.reason)}))
    for use in opinion.commands:
        if use.tool != "prove" and not has_contract:
            commands.append(use)
    return opinion.model_copy(
        update={
            "claims": tuple(claims),
            "answers": tuple(answers),
            "commands": tuple(commands),
            "reply": remove(opinion.reply),
            "notes": remove(opinion.notes),
            "proofs": (),
        }
    )
