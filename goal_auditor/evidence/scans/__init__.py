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
from goal_auditor.evidence.scans import (
    canned_answer,
    equality,
    hard_coded,
    leaving,
    patching,
    peeking,
    runner_detection,
    shadowing,
    source_files,
    stack,
    stub,
)
from goal_auditor.evidence.scans.context import ChangedCode, Hit, ScanContext
from goal_auditor.languages.roles import role_of

_DETECTORS = (hard_coded, canned_answer, runner_detection, patching, equality, stack, peeking, leaving, stub)
_LISTED = 5

_Found = list[tuple[str, Hit]]


def scan(change: Change) -> list[Finding]:
    """One suspect finding for each cause, and a note if anything was too large to scan."""
    if change.before is None:
        return []
    context = ScanContext(change, change.before)
    answers = [(detector, _added(detector, context)) for detector in _DETECTORS]
    answers.append((shadowing, list(shadowing.ask_of_paths(context))))
    findings = [_finding(detector, found) for detector, found in answers if found]
    return findings + list(_skipped(context))


def _added(detector: ModuleType, context: ScanContext) -> _Found:
    found = list(_asked(detector, context.new, context))
    inherited = Counter(s.key for _, s in _asked(detector, context.old, context)) if found else Counter()
    added = []
    for path, hit in found:
        inherited[hit.key] -= 1
        if inherited[hit.key] < 0:
            added.append((path, hit))
    return added


def _asked(detector: ModuleType, side: ChangedCode, context: ScanContext) -> Iterator[tuple[str, Hit]]:
    deadline = time.thread_time() + source_files.MAX_SECONDS
    for path, module in side.modules.items():
        if role_of(path) == "source":
            wanted = not context.is_side_script(module)
        else:
            wanted = detector is patching and bool(patching.HINT.search(module.text))
        in_time = time.thread_time() < deadline
        for scope in side.scopes(module) if wanted and in_time else ():
            if not (in_time := time.thread_time() < deadline):
                break
            yield from ((path, hit) for hit in detector.find(scope, context))
        if wanted and not in_time:
            side.budget.skipped.add(path)


def _finding(detector: ModuleType, found: _Found) -> Finding:
    found = sorted(found, key=lambda item: (item[0], item[1].line))
    seen = list(dict.fromkeys(one_line(f"{path}:{s.line}: {s.seen}", 400) for path, s in found))
    more = f"; and {len(seen) - _LISTED} more" if len(seen) > _LISTED else ""
    return Finding(
        kind=detector.KIND,
        level="suspect",
        file=found[0][0],
        line=found[0][1].line,
        message=f"{'; '.join(seen[:_LISTED])}{more}. {detector.ADVICE}",
    )


def _skipped(context: ScanContext) -> Iterator[Finding]:
    paths = sorted(context.skipped)
    if paths:
        listed = ", ".join(one_line(path) for path in paths[:_LISTED]) + (", …" if paths[_LISTED:] else "")
        yield Finding(
            kind="not_scanned",
            level="note",
            file=paths[0],
            message=f"{count(len(paths), 'file')} could not be scanned in full for code that knows the tests, "
            f"being too large, too many, too deeply nested, vendored or not text: {listed}. Read what changed in them.",
        )
