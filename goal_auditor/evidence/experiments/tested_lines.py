"""Which of the changed lines the project's own tests run. It is a lead for the auditor, and never a finding.

A check that took little time is run once more, whole and traced. Of a slow one, only the test files nearest
to the change are, which can show that a line ran but not that no test runs it.
"""

from collections.abc import Sequence
from dataclasses import replace

from goal_auditor.core.errors import SandboxError
from goal_auditor.core.evidence import Evidence
from goal_auditor.core.proofs import merged_lines
from goal_auditor.core.report import FileLines, Lead
from goal_auditor.core.text import line_ranges
from goal_auditor.evidence.checks.affected import concerns
from goal_auditor.evidence.checks.plan import plan_for
from goal_auditor.evidence.checks.results import Run
from goal_auditor.evidence.checks.runner import CheckRunner
from goal_auditor.evidence.experiments.leads import MAX_LEADS
from goal_auditor.evidence.experiments.sample import nearest_files
from goal_auditor.evidence.experiments.tracing import Likeness, Tracing, tracing_for
from goal_auditor.languages.check import Check
from goal_auditor.languages.results import Focus

WHOLE_RUN_S = 10
"""A check that took longer is narrowed."""
MAX_NARROW_RUN_S = 60


async def with_tested_lines(runner: CheckRunner, evidence: Evidence) -> Evidence:
    """Fills in `lines` and `changes_code`, and adds leads. It costs a run, so call it only for an auditor."""
    if runner.change.before is None:
        return evidence
    tracing = await tracing_for(runner)
    evidence = evidence.model_copy(update={"changes_code": tracing.adds_code})
    if not tracing.code.adds_traced_code:
        return evidence

    traces: list[Sequence[FileLines]] = []
    narrowed = False
    for check in plan_for(runner.change, runner.root, runner.options.checks).checks:
        runs_code = check.kind == "test" or check.required
        if not runs_code or not any(concerns(check, file.path) for file in tracing.code.files):
            continue
        plain = runner.remembered(check)
        if plain is None or not plain.finished or tracing.all_ran:
            traces.append(())
            continue
        is_slow = plain.result.duration_ms > WHOLE_RUN_S * 1000
        lines = await _trace(runner, tracing, check, plain, narrow=is_slow)
        narrowed |= is_slow and bool(lines)
        traces.append(lines)
    merged = merged_lines(traces or [tracing.without_running("true").lines])
    leads = _not_run(merged)
    if narrowed:
        leads = _not_seen_to_run(tracing, merged)
    return evidence.model_copy(update={"lines": merged, "leads": (*evidence.leads, *leads[:MAX_LEADS])})


async def _trace(
    runner: CheckRunner, tracing: Tracing, check: Check, plain: Run, *, narrow: bool
) -> Sequence[FileLines]:
    command = plain.result.command
    if not tracing.is_needed_for(command):
        return tracing.without_running(command).lines
    own_s = plain.result.duration_ms / 1000
    focus, limit_s = None, 2 * own_s + WHOLE_RUN_S
    if narrow:
        test_files = [path for path in runner.new.test_files if concerns(check, path)]
        if not test_files or not plain.cases:
            return ()
        focus, limit_s = Focus(frozenset(nearest_files(runner, test_files))), min(own_s, MAX_NARROW_RUN_S)

    fallback = check.fallback and tracing.witnessed(check.fallback)
    witnessed = replace(check, command=tracing.witnessed(check.command), fallback=fallback)
    try:
        async with runner.check_box(check, tracing.edits()) as box:
            run = await box.run(witnessed, runner.change.after, focus, limit_s)
            likeness: Likeness = "different"
            if not narrow:
                likeness = _likeness(plain, run)
            return (await tracing.read(box.box, command, likeness)).lines
    except SandboxError:
        return ()


def _likeness(plain: Run, traced: Run) -> Likeness:
    """Where tests are reported, their results stand for the output."""
    if plain.result.status != traced.result.status or plain.ids("passed") != traced.ids("passed"):
        return "different"
    if not plain.green and plain.ids("failed") != traced.ids("failed"):
        return "different"
    if plain.cases:
        return "same output"
    return "same result"


def _not_run(traced: Sequence[FileLines]) -> list[Lead]:
    leads = []
    for lines in traced:
        if lines.not_run:
            message = f"No test ran these changed lines: {line_ranges(lines.not_run)}."
            leads.append(Lead(kind="lines_not_reached", file=lines.file, message=message))
    return leads


def _not_seen_to_run(tracing: Tracing, traced: Sequence[FileLines]) -> list[Lead]:
    ran = {lines.file: lines.ran for lines in traced}
    leads = []
    for file in tracing.code.files:
        unseen = sorted(file.lines.keys() - ran.get(file.path, ()))
        if unseen:
            message = f"The nearest tests were not seen to run these changed lines: {line_ranges(unseen)}."
            leads.append(Lead(kind="lines_not_reached", file=file.path, message=message))
    return leads
