"""An `--env-file` inside the project, for an audit of work that is already done.

A variable can steer a test runner, so the work must not choose them. Under a goal there is no such risk: the
file is read before the agent starts.
"""

from pathlib import Path

from goal_auditor.pipeline.context import AuditContext
from goal_auditor.settings.variables import parse_env_file, read_env_file, read_variables
from goal_auditor.system.paths import place_inside


def take_env_files_from_baseline(context: AuditContext) -> None:
    baseline, contents = context.baseline.tree, {}
    for file in context.options.env_files:
        path = place_inside(Path(file), context.root)
        if path is None:
            continue
        now = read_env_file(file)
        if baseline is None or path not in baseline or baseline.content(path).mode == "symlink":
            context.notices += (
                f"--env-file {path} is not a file of the baseline, so the work may have written it. "
                f"It sets {', '.join(parse_env_file(now, file)) or 'nothing'}.",
            )
        elif baseline.content(path).data != now:
            contents[file] = baseline.content(path).data
            context.notices += (
                f"The work changed --env-file {path}. It counts as it stands in the baseline.",
            )
    if contents:
        context.use_variables(read_variables(context.settings, context.options, context.root, contents))
