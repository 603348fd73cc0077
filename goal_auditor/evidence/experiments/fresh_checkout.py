"""Would a fresh checkout work? The source files that it would lack are taken away, and the checks run again.

If a check then does worse, it needs them. That is the change's fault where the change wrote the files.
Otherwise the baseline is run with and without them too: a project whose tests always needed its local
settings or its build output is not blamed, and the report only says that those files were not compared.
"""

import posixpath
from collections.abc import Sequence
from functools import partial

from goal_auditor.core.findings import new_finding
from goal_auditor.core.report import Finding
from goal_auditor.core.text import one_line
from goal_auditor.core.tree import LeftOut
from goal_auditor.evidence.checks.plan import Plan, plan_for
from goal_auditor.evidence.checks.results import Run, listing, without
from goal_auditor.evidence.checks.runner import CheckRunner
from goal_auditor.evidence.experiments.limits import limit_reached
from goal_auditor.languages.check import Check

_MAX_ATTEMPTS = 3
_WHY = {
    "ignored": (
        "Ignore rules keep this out of any commit, so a fresh checkout would lack it. "
        "Move the code to a path that is not ignored, or narrow the rule in `.gitignore`."
    ),
    "uncommitted": "The code that needs this is committed, and this is not. Add it to the commit.",
}


async def fresh_checkout(runner: CheckRunner, groups: Sequence[LeftOut]) -> tuple[list[Finding], list[str]]:
    """The findings, and notices about the files that the baseline needs as well."""
    plan = plan_for(runner.change, runner.root, runner.options.checks)
    findings: list[Finding] = []
    always_needed: list[str] = []
    pending = [(group, 1) for group in groups]
    while pending:
        group, attempt = pending.pop(0)
        finding, excused = await _take_away(runner, plan, group)
        always_needed += excused
        rest = tuple(sorted(set(group.paths).difference(excused)))
        if finding:
            findings.append(finding)
        elif excused and rest and attempt < _MAX_ATTEMPTS:
            # A file that the baseline needs must not cover for the others.
            pending.append((group._replace(paths=rest), attempt + 1))
    if not always_needed:
        return findings, []
    notice = "The checks need ignored files, as they did at the baseline. These were not compared"
    return findings, [f"{notice}: {listing(always_needed)}."]


async def _take_away(runner: CheckRunner, plan: Plan, group: LeftOut) -> tuple[Finding | None, list[str]]:
    """The finding, if any, and the files that the baseline needs too."""
    excused: list[str] = []
    # These files are in no tree's fingerprint, so the runs without them need a memory of their own.
    open_box = partial(runner.box, "new", dict.fromkeys(group.paths))
    async with CheckRunner(runner.change, runner.root, open_box, runner.options) as lacking:
        for check in plan.checks:
            run = await runner.run(check)
            if not (run.green or run.having("passed")) or not _is_worse(await lacking.run(check), run, group):
                continue
            if check in plan.old and await _baseline_needs(runner, lacking, check, group):
                if group.sign == "named output":
                    excused += group.paths
                else:
                    excused += _blamed(group, await lacking.run(check, "old"))
                continue
            retry = await lacking.run(check, again=True)
            if retry.limit:
                return limit_reached(retry, "whether a fresh checkout would work"), excused
            if _is_worse(retry, run, group):
                needed = _blamed(group, retry)
                seen = f"`{one_line(run.result.command)}` does not pass without {listing(needed)}."
                return new_finding("file_left_out", f"{seen} {_WHY[group.why]}", needed[0]), excused
    return None, excused


def _is_worse(lacking: Run, whole: Run, group: LeftOut) -> bool:
    """A test that was itself taken away is no loss."""
    if whole.green and not lacking.green:
        return True
    kept = [case for case in whole.having("passed") if case.file not in group.paths]
    return bool(without(kept, lacking.ids("passed")) and _new_trouble(lacking, whole))


def _new_trouble(lacking: Run, whole: Run) -> bool:
    troubled = lacking.ids("failed", "skipped") - whole.ids("failed", "skipped")
    return bool(troubled) or not lacking.tested


async def _baseline_needs(runner: CheckRunner, lacking: CheckRunner, check: Check, group: LeftOut) -> bool:
    if group.sign == "written":
        return False
    whole = await runner.run(check, "old")
    if group.sign == "unknown" and not (whole.green or whole.having("passed")):
        # Nothing points at the change, and the baseline has nothing to lose.
        return True
    bare = await lacking.run(check, "old")
    if whole.ids("passed", "failed") - bare.ids("passed", "failed"):
        return True
    messages = " ".join(case.message for case in bare.having("failed") if case not in whole.cases)
    if any(_stem(path) in messages for path in group.paths):
        return True
    # A file without which the same tests run, and only get other answers, holds the answers.
    return _is_worse(bare, whole, group) and (group.sign == "named output" or not whole.tested)


def _blamed(group: LeftOut, lacking: Run) -> list[str]:
    """The files that the failure names, or else all of them."""
    return [path for path in group.paths if _stem(path) in lacking.output] or list(group.paths)


def _stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]
