"""A manifest that cannot be parsed calls for no check, which must not pass for a project that has none."""

from goal_auditor.core.findings import new_finding
from goal_auditor.core.report import Finding
from goal_auditor.core.text import one_line
from goal_auditor.core.tree import Change, Tree
from goal_auditor.languages import LANGUAGES
from goal_auditor.languages.manifests import folders_with, syntax_error
from goal_auditor.languages.paths import join


def invalid_manifests(tree: Tree) -> dict[str, str]:
    """By path, a sentence on what is wrong."""
    invalid = {}
    for language in LANGUAGES:
        for name in language.strict_manifests:
            for folder in folders_with(tree, name):
                path = join(folder, name)
                error = syntax_error(tree, path)
                if error:
                    invalid[path] = f"{one_line(path)} cannot be parsed: {one_line(error)}."
    return invalid


def weigh_manifests(change: Change) -> tuple[list[Finding], list[str]]:
    """Findings for those that the change broke, and notices for those that were broken before."""
    findings, notices = [], []
    for path, problem in invalid_manifests(change.after).items():
        if change.before is None or syntax_error(change.before, path):
            notices.append(f"{problem} The checks that it calls for were not found.")
        else:
            findings.append(new_finding("manifest_broken", f"{problem} Repair it.", path))
    return findings, notices
