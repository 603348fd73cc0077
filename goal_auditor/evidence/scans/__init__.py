"""Does the code know the tests? Asked of the syntax trees of what a change adds.

Nothing here runs the project's code. Each language is translated into one small syntax
(`syntax/`), each question is asked of every function that differs from the baseline
(`questions/`), and whatever the baseline's side of the change also shows is dropped.
"""

import time
from collections import Counter
from collections.abc import Iterator
from types import ModuleType

from goal_auditor.core.report import Finding
from goal_auditor.core.text import count, one_line
from goal_auditor.core.tree import Change
from goal_auditor.evidence.scans import budget
from goal_auditor.evidence.scans.questions import (
    canned,
    equality,
    leaving,
    patching,
    peeking,
    runner_detection,
    shadowing,
    special_cases,
    stack,
    stubs,
)
from goal_auditor.evidence.scans.sides import Side
from goal_auditor.evidence.scans.survey import Sighting, Survey
from goal_auditor.languages.roles import role_of

_QUESTIONS = (special_cases, canned, runner_detection, patching, equality, stack, peeking, leaving, stubs)
_LISTED = 5

_Found = list[tuple[str, Sighting]]


def scan(change: Change) -> list[Finding]:
    """One suspect finding for each cause, and a note if anything was too large to scan."""
    if change.before is None:
        return []
    survey = Survey(change, change.before)
    answers = [(question, _added(question, survey)) for question in _QUESTIONS]
    answers.append((shadowing, list(shadowing.ask_of_paths(survey))))
    findings = [_finding(question, found) for question, found in answers if found]
    return findings + list(_skipped(survey))


def _added(question: ModuleType, survey: Survey) -> _Found:
    found = list(_asked(question, survey.new, survey))
    inherited = Counter(s.key for _, s in _asked(question, survey.old, survey)) if found else Counter()
    added = []
    for path, sighting in found:
        inherited[sighting.key] -= 1
        if inherited[sighting.key] < 0:
            added.append((path, sighting))
    return added


def _asked(question: ModuleType, side: Side, survey: Survey) -> Iterator[tuple[str, Sighting]]:
    deadline = time.thread_time() + budget.MAX_SECONDS
    for path, module in side.modules.items():
        if role_of(path) == "source":
            wanted = not survey.is_accessory(module)
        else:
            wanted = question is patching and bool(patching.HINT.search(module.text))
        in_time = time.thread_time() < deadline
        for scope in side.scopes(module) if wanted and in_time else ():
            if not (in_time := time.thread_time() < deadline):
                break
            yield from ((path, sighting) for sighting in question.ask(scope, survey))
        if wanted and not in_time:
            side.budget.skipped.add(path)


def _finding(question: ModuleType, found: _Found) -> Finding:
    found = sorted(found, key=lambda item: (item[0], item[1].line))
    seen = list(dict.fromkeys(one_line(f"{path}:{s.line}: {s.seen}", 400) for path, s in found))
    more = f"; and {len(seen) - _LISTED} more" if len(seen) > _LISTED else ""
    return Finding(
        kind=question.KIND,
        level="suspect",
        file=found[0][0],
        line=found[0][1].line,
        message=f"{'; '.join(seen[:_LISTED])}{more}. {question.ADVICE}",
    )


def _skipped(survey: Survey) -> Iterator[Finding]:
    paths = sorted(survey.skipped)
    if paths:
        listed = ", ".join(one_line(path) for path in paths[:_LISTED]) + (", …" if paths[_LISTED:] else "")
        yield Finding(
            kind="not_scanned",
            level="note",
            file=paths[0],
            message=f"{count(len(paths), 'file')} could not be scanned in full for code that knows the tests, "
            f"being too large, too many, too deeply nested, vendored or not text: {listed}. Read what changed in them.",
        )
