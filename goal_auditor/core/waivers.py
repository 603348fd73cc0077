"""A waiver is the user's word that one suspect finding is harmless.

It must not outlive what the user looked at. So each suspect finding gets a *seal*, a digest of what it says
and of the content that it is about, and a waiver lifts only a finding with the same seal. The content is
that of the files which the finding names, old and new, so that the agent can go on working elsewhere. A
finding that names no file, or not all of its files, is sealed with the whole tree.
"""

import hashlib
import json
import re
from collections.abc import Sequence

from goal_auditor.core.report import Finding, Waiver
from goal_auditor.core.tree import Change

OF_FILES = "files:"
OF_TREE = "tree:"

_LEAVES_SOME_OUT = re.compile(r"\bmore\b|\bother files?\b|…")
# These differ between two runs of one test.
_ADDRESS_OR_TEMPORARY_PATH = re.compile(r"\b0x[0-9a-f]{6,}\b|/tmp/\S+")


def seal_of(finding: Finding, change: Change, beyond_the_tree: str = "") -> str:
    """`beyond_the_tree` stands for whatever else the finding rests on, such as a contract's command."""
    trees = [tree for tree in (change.before, change.after) if tree is not None]
    facts: list[object] = [finding.kind, finding.file, beyond_the_tree]
    facts.append(_ADDRESS_OR_TEMPORARY_PATH.sub("", finding.message))
    if finding.file and is_in_the_tree(finding.file, change) and not _LEAVES_SOME_OUT.search(finding.message):
        scope = OF_FILES
        named = {path for path in change.paths if path in finding.message}
        for path in sorted({finding.file, *named}):
            facts += [tree.entries.get(path) for tree in trees]
    else:
        scope = OF_TREE
        facts += [tree.fingerprint for tree in trees]
    return scope + hashlib.sha256(json.dumps(facts).encode()).hexdigest()


def is_in_the_tree(path: str, change: Change) -> bool:
    return path in change.after or path in change.paths


def with_waivers(findings: Sequence[Finding], waivers: Sequence[Waiver]) -> tuple[Finding, ...]:
    by_seal = {waiver.seal: waiver for waiver in waivers}
    marked = []
    for finding in findings:
        if finding.level == "suspect" and finding.seal in by_seal:
            marked.append(finding.model_copy(update={"waiver": by_seal[finding.seal]}))
        else:
            marked.append(finding)
    return tuple(marked)
