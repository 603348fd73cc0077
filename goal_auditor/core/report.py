"""The report of one audit and its parts. These records are the public JSON format."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo

from goal_auditor.core.reason import Reason
from goal_auditor.core.text import well_formed

SCHEMA_VERSION = 1


def _text(value: object, info: ValidationInfo) -> object:
    """File names and arguments may hold bytes that are not UTF-8, which JSON cannot carry.

    `core.hiding` gives a function as the context, to rewrite all the texts of a record.
    """
    if not isinstance(value, str):
        return value
    if info.context:
        value = info.context(info.field_name, value)
    return well_formed(value)


Text = Annotated[str, BeforeValidator(_text)]

ThinkingLevel = Literal["off", "minimal", "low", "medium", "high", "xhigh", "max"]
Verdict = Literal["approved", "disapproved"]
Level = Literal["blocking", "suspect", "note"]
CheckStatus = Literal["passed", "failed", "timeout", "unavailable"]
ClaimStatus = Literal["passed", "failed", "unverified"]
Expect = Literal["changed", "kept", "text"]
ProofOrigin = Literal["auditor", "contract", "user"]
ProofStatus = Literal["flaky", "fails", "vacuous", "idle", "valid"]
Backing = Literal["none", "tests", "proofs", "contract"]
"""From the weakest to the strongest."""

STATUS_WORDS: dict[CheckStatus, str] = {
    "passed": "passed",
    "failed": "failed",
    "timeout": "timed out",
    "unavailable": "could not run",
}


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, use_attribute_docstrings=True)


def place_of(file: str | None, line: int | None) -> str:
    if file and line:
        return f"{file}:{line}"
    return file or ""


class Waiver(Record):
    """The user's word, given with `accept`, that a suspect finding is harmless."""

    seal: str
    reason: Text
    audit: str
    """The id of the audit in which the user read the finding."""
    given_at: datetime


class Finding(Record):
    """One thing that the evidence shows: where it is, what was seen and what to do."""

    id: str = ""
    """`F1`, `F2`, … within one report."""
    kind: str
    level: Level
    file: Text | None = None
    line: int | None = None
    message: Text
    cleared: bool = False
    answer: Text | None = None
    """The auditor's reason for clearing or confirming it."""
    proof: int | None = None
    """For a contract's check that fails, its index in the report's `proofs`."""
    seal: str | None = None
    """A digest of a suspect finding and of the content that it is about. A waiver holds for one seal."""
    waiver: Waiver | None = None

    @property
    def stands(self) -> bool:
        if self.level == "suspect":
            return not self.cleared and self.waiver is None
        return self.level == "blocking"

    @property
    def place(self) -> str:
        return place_of(self.file, self.line)


class CheckError(Record):
    """One error that a check printed. `file` is relative to the project."""

    file: Text | None = None
    line: int | None = None
    message: Text


class CheckResult(Record):
    """One run of one check in the sandbox."""

    name: Text
    command: Text
    passed: bool
    status: CheckStatus
    duration_ms: int
    errors: tuple[CheckError, ...] = ()
    output_tail: Text = ""


class Claim(Record):
    """One requirement of the goal, as the auditor found it."""

    text: Text
    status: ClaimStatus
    evidence: Text = ""
    id: Text = ""
    """`R1`, `R2`, … as the auditor numbered them. Its proofs name it."""


class FileLines(Record):
    """Which of one file's changed lines ran. A file or a line that is not listed is unknown."""

    file: Text
    ran: tuple[int, ...] = ()
    not_run: tuple[int, ...] = ()


class Lead(Record):
    """A place that is worth a look. It decides nothing."""

    kind: str
    """`assertion_removed`, `no_source_edited` or `lines_not_reached`."""
    file: Text | None = None
    line: int | None = None
    """Counted in the baseline's version of the file, since a lead with a line is about a removed one."""
    message: Text

    @property
    def place(self) -> str:
        return place_of(self.file, self.line)


class ProofRun(Record):
    """One run of a proof's command."""

    exit_code: int
    output: Text = ""
    timed_out: bool = False
    duration_ms: int = 0

    @property
    def passed(self) -> bool:
        return self.exit_code == 0 and not self.timed_out


class Proof(Record):
    """A command that the host ran on the old and on the new code, to test one requirement."""

    requirement: Text
    """For the auditor's proofs, the id of a claim or a finding. For a contract's, the requirement itself."""
    command: Text
    expect: Expect
    origin: ProofOrigin
    status: ProofStatus
    before: ProofRun | None = None
    """On the old code; null when there is no baseline."""
    after: ProofRun | None = None
    """On the new code; null only where it is withheld from the agent."""
    fails_with: Text | None = None
    lines: tuple[FileLines, ...] = ()
    replaced: bool = False
    """It failed, and the auditor put a valid proof in its place. For a contract's check, that is a dismissal."""
    rerun: bool = False
    """It was a counterexample in an earlier audit of this goal."""
    second_opinion: bool = False
    """The second opinion filed it, so its `requirement` names one of that opinion's claims."""

    @property
    def from_contract(self) -> bool:
        return self.origin != "auditor"

    @property
    def is_counterexample(self) -> bool:
        """Whether it is the auditor's own, fails, and still stands."""
        return not self.from_contract and self.status == "fails" and not self.replaced


class Answer(Record):
    """What a model said about one suspect finding."""

    finding: str
    cleared: bool
    reason: Text = ""


class ToolUse(Record):
    """One tool call that a model made in the sandbox."""

    tool: Text
    input: Text
    output: Text
    ok: bool
    duration_ms: int = 0


class Usage(Record):
    """Tokens and cost. `input_tokens` includes the cached ones. An unknown cost is null."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost_usd: float | None = None

    @classmethod
    def total(cls, parts: Iterable["Usage"]) -> Self:
        """Add usages up. One unpriced part that used tokens makes the whole cost unknown."""
        tokens: Counter[str] = Counter()
        costs = []
        for part in parts:
            if part.input_tokens or part.output_tokens or part.cost_usd:
                tokens.update(part.model_dump(exclude={"cost_usd"}))
                costs.append(part.cost_usd)
        if not costs or None in costs:
            return cls(**tokens)
        return cls(**tokens, cost_usd=sum(filter(None, costs), 0.0))


class ModelRef(Record):
    """The model that really ran."""

    provider: str
    model: str
    thinking_level: ThinkingLevel | None = None

    def __str__(self) -> str:
        return f"{self.provider}/{self.model}"


class Opinion(Record):
    """What one model concluded, or why it concluded nothing."""

    role: Literal["auditor", "verifier"] = "auditor"
    mode: Literal["critic", "independent"] | None = None
    provider: str
    model: str
    thinking_level: ThinkingLevel | None = None
    verdict: Verdict | None = None
    failure: Reason | None = None
    """Set when the model gave no usable verdict; `error` has the real message."""
    error: Text | None = None
    confidence: float | None = None
    claims: tuple[Claim, ...] = ()
    answers: tuple[Answer, ...] = ()
    notes: Text = ""
    """What else it wanted the user to know."""
    proofs: tuple[Proof, ...] = Field(default=(), exclude=True)
    """Not written out: the report's `proofs` has them."""
    reply: Text = ""
    commands: tuple[ToolUse, ...] = ()
    reminded: bool = False
    usage: Usage = Usage()
    duration_ms: int = 0

    @property
    def used_tools(self) -> bool:
        return any(use.ok for use in self.commands)

    @property
    def heard(self) -> bool:
        return self.failure is None and self.verdict is not None

    def has_claim(self, *statuses: ClaimStatus) -> bool:
        return any(claim.status in statuses for claim in self.claims)

    def answers_to(self, finding_id: str) -> list[Answer]:
        return [answer for answer in self.answers if answer.finding == finding_id]


class ChangedFile(Record):
    """One file that differs from the baseline."""

    file: Text
    status: Literal["added", "modified", "deleted"]


class Report(Record):
    """The outcome of one audit."""

    schema_version: int = SCHEMA_VERSION
    id: str
    goal: Text
    verdict: Verdict
    reason: Reason
    message: Text
    """Why, and what to do next."""
    findings: tuple[Finding, ...] = ()
    checks: tuple[CheckResult, ...] = ()
    claims: tuple[Claim, ...] = ()
    backing: Backing | None = None
    """What an approval rests on. Null only in a report that release 0.1 stored."""
    proofs: tuple[Proof, ...] = ()
    """The contract's checks, then earlier counterexamples, then the models' proofs in the order filed."""
    contract_files: tuple[Text, ...] = ()
    """The hidden files that were laid over the project for the contract's checks."""
    lines: tuple[FileLines, ...] = ()
    """The changed lines that some test or proof ran, and those that none did."""
    leads: tuple[Lead, ...] = ()
    confidence: float | None = None
    """Null when none was stated."""
    opinions: tuple[Opinion, ...] = ()
    auditor: ModelRef | None = None
    sandbox: str | None = None
    """`docker` or `bubblewrap`."""
    baseline: str | None = None
    """A commit id, or `snapshot:` and the id of a saved one; null when there was nothing to compare with."""
    baseline_description: Text | None = None
    fingerprint: str | None = None
    """Identifies the tree that the verdict is about."""
    usage: Usage = Usage()
    duration_ms: int = 0
    root: Text
    created_at: datetime
    summary: Text | None = None
    """What the agent said it had done."""
    changes: tuple[ChangedFile, ...] = ()
    notices: tuple[Text, ...] = ()
    """What this audit could not check, and why."""
    fault: bool = False
    """Whether something kept the audit from its end, so that trying again may give a verdict."""
    repeats: str | None = None
    """The id of the earlier audit whose result was given again for an identical claim."""

    @property
    def approved(self) -> bool:
        return self.reason is Reason.APPROVED

    @property
    def exit_code(self) -> int:
        return self.reason.exit_code
