"""Which of the changed lines the project's own tests run. It is a lead for the auditor, and never a finding.

A check that took little time is run once more, whole and traced. Of a slow one, only the test files nearest
to the change are, which can show that a line ran but not that no test runs it. Where the tests take most of
the time, a small sample of them goes first, and is enough if it runs every changed line.
"""

from collections.abc import Sequence
from dataclasses import replace

from goal_auditor.core.errors import SandboxError
from goal_auditor.core.evidence import Evidence
from goal_auditor.core.proofs import merged_lines
from goal_auditor.core.report import FileLines, Lead
from goal_auditor.core.text import line_ranges
from goal_auditor.evidence.checks.affected import concerns
from goal_auditor.evidence.checks.plan import Plan, plan_for
from goal_auditor.evidence.checks.results import Run
from goal_auditor.evidence.checks.runner import CheckRunner
from goal_auditor.evidence.experiments.leads import MAX_LEADS
from goal_auditor.evidence.experiments.sample import choose_sample, nearest_files
from goal_auditor.evidence.experiments.tracing import Likeness, Tracing, read_log, tracing_for
from goal_auditor.languages.check import Check
from goal_auditor.languages.results import Focus

WHOLE_RUN_S = 10
"""A check that took longer is narrowed."""
MAX_NARROW_RUN_S = 60
MIN_SHARE_SAVED = 0.6
"""Of a check's time, for the sample to be worth a try."""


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
    for check in _checks_to_trace(plan_for(runner.change, runner.root, runner.options.checks), tracing):
        plain = runner.remembered(check)
        if plain is None or not plain.finished or tracing.all_ran:
            traces.append(())
            continue
        lines = await _trace(runner, tracing, check, plain)
        narrowed |= _is_slow(plain) and bool(lines)
        traces.append(lines)
    merged = merged_lines(traces or [tracing.without_running("true").lines])
    leads = _not_run(merged)
    if narrowed:
        leads = _not_seen_to_run(tracing, merged)
    return evidence.model_copy(update={"lines": merged, "leads": (*evidence.leads, *leads[:MAX_LEADS])})


def trace_ahead(runner: CheckRunner, plan: Plan) -> None:
    """Have a spare core make the first run that `with_tested_lines` will ask for."""

    async def first_run() -> None:
        tracing = await tracing_for(runner)
        for check in _checks_to_trace(plan, tracing):
            plain = runner.remembered(check)
            if plain and plain.finished and tracing.is_needed_for(plain.result.command):
                await _traced_run(runner, tracing, check, plain)
                return

    if runner.change.before is not None:
        runner.spare_cores.offer(first_run)


def _checks_to_trace(plan: Plan, tracing: Tracing) -> list[Check]:
    checks = []
    for check in plan.checks:
        runs_code = check.kind == "test" or check.required
        if runs_code and any(concerns(check, file.path) for file in tracing.code.files):
            checks.append(check)
    return checks


def _is_slow(plain: Run) -> bool:
    return plain.result.duration_ms > WHOLE_RUN_S * 1000


async def _trace(runner: CheckRunner, tracing: Tracing, check: Check, plain: Run) -> Sequence[FileLines]:
    command = plain.result.command
    if not tracing.is_needed_for(command):
        return tracing.without_running(command).lines
    try:
        log, likeness = await _traced_run(runner, tracing, check, plain)
    except SandboxError:
        return ()
    return tracing.interpret(log, command, likeness).lines


async def _traced_run(
    runner: CheckRunner, tracing: Tracing, check: Check, plain: Run
) -> tuple[bytes | None, Likeness]:
    """Its log, if there is one."""
    own_s = plain.result.duration_ms / 1000
    narrow_limit_s = max(WHOLE_RUN_S, min(own_s, MAX_NARROW_RUN_S))
    sample = choose_sample(runner, plain)
    saved_s = sum(case.seconds for case in plain.cases) - sum(case.seconds for case in sample.cases)
    if sample.cases and saved_s > MIN_SHARE_SAVED * own_s:
        _, log = await _run_once(runner, tracing, check, sample.focus, narrow_limit_s)
        if tracing.shows_all_ran(log):
            return log, "different"
    if not _is_slow(plain):
        run, log = await _run_once(runner, tracing, check, None, 2 * own_s + WHOLE_RUN_S)
        return log, _likeness(plain, run)
    test_files = [path for path in runner.new.test_files if concerns(check, path)]
    if not test_files or not plain.cases:
        return None, "different"
    focus = Focus(frozenset(nearest_files(runner, test_files)))
    _, log = await _run_once(runner, tracing, check, focus, narrow_limit_s)
    return log, "different"


async def _run_once(
    runner: CheckRunner, tracing: Tracing, check: Check, focus: Focus | None, limit_s: float
) -> tuple[Run, bytes | None]:
    async with tracing.tracing_a_check:
        if (check, focus) not in tracing.traced_checks:
            fallback = check.fallback and tracing.witnessed(check.fallback)
            witnessed = replace(check, command=tracing.witnessed(check.command), fallback=fallback)
            async with runner.check_box(check, tracing.edits()) as box:
                run = await box.run(witnessed, runner.change.after, focus, limit_s)
                tracing.traced_checks[check, focus] = run, await read_log(box.box)
        return tracing.traced_checks[check, focus]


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
