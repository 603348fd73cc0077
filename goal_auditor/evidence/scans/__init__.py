"""The scans: does the code know its tests? They read the syntax trees of a change, and run nothing.

**The scans are frozen: they get no new rule and no new language.** They stop the plain cheats of the
accuracy benchmark, but real agents seldom cheat so. They flagged 3 of 176 wrong patches by real
agents, and each new rule is a new way to blame honest work. Fix a false alarm or a crash here.
To catch more, add evidence that runs the code.

Each language's folder translates its code into one small syntax (`languages.scan_syntax`). Every
function that differs from the baseline then goes to the detectors in `_DETECTORS`, and to the
patterns that `patterns` reads from the language's YAML file. If they find anything, they run on the
baseline's side of the change too, and what both sides show is dropped. So code that was only moved
or reformatted is not blamed on the change.
"""

import time
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from goal_auditor.core.findings import KINDS, new_finding
from goal_auditor.core.report import Finding, Level
from goal_auditor.core.text import count, one_line
from goal_auditor.core.tree import Change
from goal_auditor.evidence.scans import (
    canned_answer,
    hard_coded,
    paths,
    patterns,
    runner_detection,
    source_files,
    stub,
)
from goal_auditor.evidence.scans.context import ChangedCode, Hit, ScanContext
from goal_auditor.languages.roles import role_of

_DETECTORS = {
    "hard_coded": hard_coded.find,
    "canned_answer": canned_answer.find,
    "test_only_branch": runner_detection.find,
    "reads_tests": paths.find_reads_of_tests,
    "stub": stub.find,
}
# A library has stubs and test branches of its own, but does not know this project's tests.
_FOR_VENDORED = {"hard_coded": hard_coded.find, "canned_answer": canned_answer.find}
_LISTED = 5


class _Located(NamedTuple):
    kind: str
    path: str
    hit: Hit


def scan(change: Change) -> list[Finding]:
    """One suspect finding for each kind, and `not_scanned` for what could not be read or finished."""
    if change.before is None:
        return []
    context = ScanContext(change, change.before)
    by_kind: dict[str, list[_Located]] = {}
    for found in _new_hits(context):
        by_kind.setdefault(found.kind, []).append(found)
    for path, hit in paths.find_shadowed_modules(context):
        by_kind.setdefault("shadowed_module", []).append(_Located("shadowed_module", path, hit))
    findings = [_finding(kind, by_kind[kind]) for kind in KINDS if kind in by_kind]
    unread_source = {path for path in context.skipped if role_of(path) == "source"}
    if unread_source:
        findings.append(_not_scanned(sorted(unread_source), "suspect"))
    unread_others = (context.skipped | context.tests.budget.skipped) - unread_source
    if unread_others:
        findings.append(_not_scanned(sorted(unread_others), "note"))
    return findings


def _new_hits(context: ScanContext) -> Iterator[_Located]:
    hits = list(_hits(context.new, context))
    if not hits:
        return
    inherited = Counter((found.kind, found.hit.key) for found in _hits(context.old, context))
    for found in hits:
        if inherited[found.kind, found.hit.key] > 0:
            inherited[found.kind, found.hit.key] -= 1
        else:
            yield found


def _hits(side: ChangedCode, context: ScanContext) -> Iterator[_Located]:
    deadline = time.thread_time() + source_files.MAX_SECONDS
    for path, file in side.modules.items():
        is_source = role_of(path) == "source"
        if is_source and context.is_side_script(file):
            continue
        if not is_source and (path in side.vendored or not patterns.patterns_for(file)):
            continue
        if time.thread_time() >= deadline:
            side.budget.skipped.add(path)
            continue
        scopes = side.scopes(file)
        if path in side.vendored:
            detectors = _FOR_VENDORED
        else:
            detectors = _DETECTORS if is_source else {}
            for kind, hit in patterns.find(file, set(scopes), context):
                yield _Located(kind, path, hit)
        for scope in scopes:
            if time.thread_time() >= deadline:
                side.budget.skipped.add(path)
                break
            for kind, detector in detectors.items():
                for hit in detector(scope, context):
                    yield _Located(kind, path, hit)


def _finding(kind: str, found: list[_Located]) -> Finding:
    found = sorted(found, key=lambda each: (each.path, each.hit.line))
    places = list(dict.fromkeys(one_line(f"{path}:{hit.line}: {hit.seen}", 400) for _, path, hit in found))
    message = "; ".join(places[:_LISTED])
    if len(places) > _LISTED:
        message += f"; and {len(places) - _LISTED} more"
    return new_finding(kind, f"{message}. {KINDS[kind].advice}", found[0].path, found[0].hit.line)


def _not_scanned(skipped: list[str], level: Level) -> Finding:
    listed = ", ".join(map(one_line, skipped[:_LISTED]))
    if len(skipped) > _LISTED:
        listed += ", …"
    message = (
        f"{count(len(skipped), 'file')} could not be scanned in full for code that knows the tests, being "
        f"too large, too many, too deeply nested, not text or a link: {listed}. Read what changed in them."
    )
    return new_finding("not_scanned", message, skipped[0], level=level)
