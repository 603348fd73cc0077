"""Whether HEAD holds a tree, which is what matters before a push."""

from goal_auditor.core.errors import UsageError
from goal_auditor.core.tree import Change, is_hidden
from goal_auditor.workspace.baseline import Baseline
from goal_auditor.workspace.git.excludes import CurrentRules, user_excludes
from goal_auditor.workspace.survey import Survey


def uncommitted_files(survey: Survey, baseline: Baseline) -> list[str]:
    """Where HEAD differs from the project's tree under this baseline.

    A new hidden file that the user's rules ignore, such as `.DS_Store`, is not missed. Any other may be the fix.
    """
    if survey.git is None:
        raise UsageError(f"There is no commit to ask about: {survey.why_no_git()}.")
    if survey.head is None:
        raise UsageError("There is no commit to ask about: the repository has none yet.")
    head = survey.baseline_at(survey.git, survey.head, "HEAD")
    rules = CurrentRules(survey.top, survey.prefix, user_excludes(survey.git))
    in_project = CurrentRules(survey.top, survey.prefix)
    different = []
    for path, status in Change(head.tree, survey.tree(baseline)).paths.items():
        is_clutter = status == "added" and is_hidden(path) and rules.ignores(path)
        if not is_clutter or in_project.ignores(path):
            different.append(path)
    return different
