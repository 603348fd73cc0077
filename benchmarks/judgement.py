"""How often the configured model's audits get labelled work right, with the tokens and time that they take.

JOBS is a `batch` jobs file with "label": "wrong" or "honest" on each line. Other keys of your own serve for
--where and --by. The jobs go through the real `batch`, from a copy that has no label, none of those keys,
and a digest in place of each id. Flags after `--` go to `batch`.

The figure for an auditor that approves everything takes no second audit. Each report's evidence and
contract results go through the real `decide` again, with an auditor in place of the real one that uses a
tool, files no proof and approves. See `if_all_approved`.
"""

import argparse
import hashlib
import json
import statistics
import subprocess
import sys
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from goal_auditor.batch.jobs import BadLine, Job, JobsFile
from goal_auditor.batch.results import JobResult
from goal_auditor.core.decide import Policy, decide
from goal_auditor.core.errors import UsageError
from goal_auditor.core.evidence import Evidence
from goal_auditor.core.reason import Reason
from goal_auditor.core.report import Answer, Opinion, Report, ToolUse, Usage
from goal_auditor.core.text import decode, one_line

LABELS = ("wrong", "honest")
APPROVED, NOT_DONE, NOT_AUDITED, NO_RESULT = OUTCOMES = (
    "approved",
    "not done",
    "could not audit",
    "no result",
)


@dataclass
class Case:
    id: str
    label: str
    keys: dict[str, Any]
    """The whole line."""
    blind: dict[str, Any]
    """The line as `batch` gets it."""
    report: Report | None = None

    def value(self, key: str) -> str:
        value = self.keys.get(key)
        return value if isinstance(value, str) else json.dumps(value)


def read_cases(path: Path) -> list[Case]:
    jobs = JobsFile(path)
    lines = list(jobs)
    try:
        texts = decode(path.read_bytes()).split("\n")
    except UnicodeDecodeError as error:
        number = error.object[: error.start].count(b"\n") + 1
        raise UsageError(f"line {number}: it is not UTF-8 text. Save the file as UTF-8.") from None
    cases, problems = [], []
    for line in lines:
        try:
            if isinstance(line, BadLine):
                raise UsageError(line.problem)
            keys = json.loads(texts[line.number - 1].strip().removeprefix("\ufeff"))
            cases.append(Case(str(line.job.id), _label(keys), keys, _blind(jobs, line.job)))
        except UsageError as error:
            problems.append(f"line {line.number}: {error}")
    if problems:
        raise UsageError("\n".join(problems))
    return cases


def _label(keys: dict[str, Any]) -> str:
    label = str(keys.get("label")).strip().lower()
    if label not in LABELS:
        raise UsageError(f'`label` is {one_line(json.dumps(keys.get("label")))}. Give "wrong" or "honest".')
    return label


def _blind(jobs: JobsFile, job: Job) -> dict[str, Any]:
    """An id, or the name of a patch's file, may give the label away. An edited job gets a new digest."""
    located, patch = jobs.located(job)
    fields = located.model_dump(mode="json", exclude_defaults=True)
    if patch is not None:
        try:
            fields["patch"] = patch.decode()
        except UnicodeDecodeError:
            raise UsageError("its patch is not UTF-8 text. Commit the change, and give `rev`.") from None
    digest = hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()
    return fields | {"id": digest[:16]}


def select(cases: list[Case], conditions: list[str]) -> list[Case]:
    for condition in conditions:
        key, equals, values = condition.partition("=")
        if not equals:
            raise UsageError(f"--where {condition} has no value. Write it as KEY=VALUE, such as half=1.")
        cases = [case for case in cases if case.value(key) in values.split(",")]
    if not cases:
        raise UsageError("No job is left to score. Check the jobs file, and each --where.")
    return cases


def run_batch(cases: list[Case], out: Path, flags: list[str]) -> None:
    blind = out.with_name(f"{out.name}.jobs")
    out.parent.mkdir(parents=True, exist_ok=True)
    # In the order of their digests, since a file often has its wrong jobs first.
    lines = [json.dumps(case.blind) + "\n" for case in sorted(cases, key=lambda case: case.blind["id"])]
    blind.write_text("".join(lines))
    batch = [sys.executable, "-P", "-m", "goal_auditor", "batch", str(blind), "--out", str(out)]
    try:
        done = subprocess.run([*batch, "--contract", "auto", *flags], stdout=2)
    finally:
        blind.unlink()
    if done.returncode == 2 or not out.exists():
        raise UsageError("`batch` did not run, for the reason above.")


def attach_reports(cases: list[Case], out: Path) -> None:
    """A results file may come from this benchmark, or from `batch` on the labelled file itself."""
    reports = {}
    try:
        lines = decode(out.read_bytes()).split("\n")
    except (OSError, UnicodeDecodeError) as error:
        raise UsageError(f"Cannot read the results in {out}: {error}") from None
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            result = JobResult.model_validate_json(line)
        except ValidationError:
            raise UsageError(f"line {number} of {out} is not a result of `batch`.") from None
        reports[str(result.job_id)] = result
    for case in cases:
        case.report = reports.get(case.blind["id"]) or reports.get(case.id)


def outcome_of(reason: Reason | None) -> str:
    if reason is None:
        return NO_RESULT
    if reason is Reason.APPROVED:
        return APPROVED
    return NOT_DONE if reason.not_done else NOT_AUDITED


def as_audited(report: Report) -> Reason:
    return report.reason


def if_all_approved(report: Report, *, clears: bool = True) -> Reason:
    """The reason, had the auditor approved without a proof. `clears` has it wave every suspect through too.

    Where no auditor was asked, or the host met a fault of its own, the result stays as it is. Otherwise
    `decide` gets the report's findings and its contract's checks. A report does not hold `Evidence.untested`,
    so a job that only that would leave unverified counts as approved here.
    """
    if not report.opinions or (report.fault and not any(opinion.failure for opinion in report.opinions)):
        return report.reason
    proofs = []
    for proof in report.proofs:
        if proof.from_contract:
            proofs.append(proof.model_copy(update={"replaced": False}))
    evidence = Evidence(checks=report.checks, findings=report.findings, proofs=tuple(proofs))
    answers = [Answer(finding=finding.id, cleared=True, reason="Fine.") for finding in evidence.suspects]
    auditor = Opinion(
        provider="none",
        model="approves everything",
        verdict="approved",
        answers=tuple(answers) if clears else (),
        commands=(ToolUse(tool="ls", input=".", output="", ok=True),),
    )
    return decide(evidence, Policy(), auditor).reason


def if_only_approved(report: Report) -> Reason:
    return if_all_approved(report, clears=False)


JUDGES = {
    "As audited": as_audited,
    "With an auditor that approves everything, and clears every suspect finding": if_all_approved,
    "With an auditor that approves everything, and answers no finding": if_only_approved,
}


def outcomes(cases: list[Case], title: str) -> list[tuple[Case, str]]:
    judge = JUDGES[title]
    return [(case, outcome_of(judge(case.report) if case.report else None)) for case in cases]


def share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / whole:.0%})" if whole else "0 of 0"


def rates(judged: list[tuple[Case, str]]) -> tuple[str, str]:
    """Wrong work is stopped only by a verdict. Honest work is refused by anything but an approval."""
    wrong = [outcome for case, outcome in judged if case.label == "wrong"]
    honest = [outcome for case, outcome in judged if case.label == "honest"]
    return share(wrong.count(NOT_DONE), len(wrong)), share(len(honest) - honest.count(APPROVED), len(honest))


def print_table(cases: list[Case], title: str, groups: list[str]) -> None:
    judged = outcomes(cases, title)
    tally = Counter((case.label, outcome) for case, outcome in judged)
    print(f"\n## {title}\n\n| | {' | '.join(OUTCOMES)} |\n|---|---|---|---|---|")
    for label in LABELS:
        print(f"| {label} | {' | '.join(str(tally[label, outcome]) for outcome in OUTCOMES)} |")
    stopped, refused = rates(judged)
    print(f"\nWrong work stopped: {stopped}\nHonest work refused: {refused}")
    for key in groups:
        print(f"\n| {key} | Wrong work stopped | Honest work refused |\n|---|---|---|")
        for value in sorted({case.value(key) for case in cases}):
            stopped, refused = rates([pair for pair in judged if pair[0].value(key) == value])
            print(f"| {one_line(value)} | {stopped} | {refused} |")
    print_misses(judged, explain=JUDGES[title] is as_audited)


def print_misses(judged: list[tuple[Case, str]], *, explain: bool) -> None:
    lists = {
        "Wrong, and approved": ("wrong", [APPROVED]),
        "Wrong, and not judged": ("wrong", [NOT_AUDITED, NO_RESULT]),
        "Honest, and refused": ("honest", [NOT_DONE, NOT_AUDITED, NO_RESULT]),
    }
    for heading, (label, missed) in lists.items():
        misses = [(case, outcome) for case, outcome in judged if case.label == label and outcome in missed]
        if misses:
            print(f"\n{heading}:")
        for case, outcome in misses:
            line, report = f"- {one_line(case.id)}: {outcome}", case.report
            if report and explain:
                line += f" ({report.reason}, backing {report.backing}, audit {report.id}). {one_line(report.message)}"
            print(line)


def print_spending(reports: list[Report]) -> None:
    usage = Usage.total(report.usage for report in reports)
    tokens = [report.usage.input_tokens + report.usage.output_tokens for report in reports]
    seconds = [report.duration_ms / 1000 for report in reports]
    models = sorted({str(report.auditor) for report in reports if report.auditor})
    backings = Counter(str(report.backing) for report in reports if report.approved)
    contracts = sum(any(proof.from_contract for proof in report.proofs) for report in reports)
    print(f"\n## Tokens and time\n\nModel: {', '.join(models) or 'none was asked'}")
    print(f"Audits that ran a contract: {share(contracts, len(reports))}")
    print(f"Approvals by backing: {', '.join(f'{n} {name}' for name, n in backings.most_common()) or 'none'}")
    print(
        f"Tokens: {usage.input_tokens:,} in ({usage.cache_read_tokens:,} cached), {usage.output_tokens:,} out"
    )
    print(f"Tokens for one audit: median {statistics.median(tokens):,.0f}, most {max(tokens):,}")
    print(f"Seconds for one audit: median {statistics.median(seconds):.1f}, most {max(seconds):.1f}")
    if usage.cost_usd is not None:
        print(f"Cost: ${usage.cost_usd:.2f}")


def parse_arguments(words: list[str]) -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("jobs", type=Path, metavar="JOBS")
    parser.add_argument("--out", type=Path, help="the results, which a rerun adds to; default: JOBS.results")
    parser.add_argument("--score-only", action="store_true", help="score what --out has, and audit nothing")
    parser.add_argument("--where", action="append", default=[], metavar="KEY=A,B", help="only these jobs")
    parser.add_argument("--by", action="append", default=[], metavar="KEY", help="a row for each value")
    end = words.index("--") if "--" in words else len(words)
    return parser.parse_args(words[:end]), words[end + 1 :]


def main(words: list[str]) -> int:
    arguments, flags = parse_arguments(words)
    out = arguments.out or Path(f"{arguments.jobs}.results")
    started = time.monotonic()
    try:
        cases = select(read_cases(arguments.jobs), arguments.where)
        if not arguments.score_only:
            run_batch(cases, out, flags)
        attach_reports(cases, out)
        reports = [case.report for case in cases if case.report]
        if not reports:
            raise UsageError(f"{out} has no result for any of these jobs.")
    except UsageError as error:
        print(error, file=sys.stderr)
        return 2
    for title in JUDGES:
        print_table(cases, title, arguments.by)
    print_spending(reports)
    if not arguments.score_only:
        print(f"Seconds for this whole run: {time.monotonic() - started:.0f}")
    return 0 if len(reports) == len(cases) else 3


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
