"""goal-auditor contract"""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from goal_auditor.cli import options as opt
from goal_auditor.core.errors import UsageError
from goal_auditor.core.text import json_text

if TYPE_CHECKING:
    from goal_auditor.core.contract import Contract


@opt.with_flags("check", "no_model", "contract", "require")
def contract(
    goal: opt.GoalWords = None,
    *,
    out: Annotated[str, typer.Option(metavar="FILE", help="A new file, best kept outside the project.")],
    root: opt.Root = None,
    goal_file: opt.GoalFile = None,
    flags: opt.Flags,
    as_json: opt.AsJson = False,
) -> int:
    """Write down what "done" means, as checks, before any work.

    Read the file over, edit it, and give it to `run` or `audit` with --contract FILE.

    Exits 0 if the file was written, and 3 if the model failed or filed no check.
    """
    text = opt.read_goal(goal, goal_file)

    from goal_auditor.cli.running import run_with_progress
    from goal_auditor.contract import contract_text
    from goal_auditor.core.report import SCHEMA_VERSION
    from goal_auditor.host.audience import require_user
    from goal_auditor.pipeline.contracts import draft_contract
    from goal_auditor.reports.contract import contract_summary
    from goal_auditor.reports.text import console_on, show
    from goal_auditor.system.paths import is_inside
    from goal_auditor.workspace.location import project_root

    require_user("write a contract")
    if flags.no_model:
        raise UsageError("A model writes the contract. Leave out --no-model, or write the file by hand.")
    project, path, options = project_root(root), _new_file(out), flags.options()
    if is_inside(path, project):
        opt.warn(f"{path} lies in the project, so the agent can read it. Move it out before the work starts.")

    written = run_with_progress(lambda emit: draft_contract(project, text, options, emit))
    _save(contract_text(written), path)
    if written.problem:
        opt.warn(f"The contract may be incomplete. {written.problem}")
    if as_json:
        print(json_text({"schema_version": SCHEMA_VERSION, "file": str(path), **_fields(written)}))
    else:
        print(file=sys.stderr)
        show(console_on(sys.stdout), contract_summary(written, path))
    return 0


def _fields(written: "Contract") -> dict[str, object]:
    return written.model_dump(mode="json", include={"goal", "checks", "remarks", "problem", "usage"})


def _new_file(out: str) -> Path:
    """Checked before the model is paid."""
    if out.strip() in ("", "-"):
        raise UsageError("--out needs the name of a file, such as --out ../contract.yaml.")
    path = Path(os.path.abspath(os.path.expanduser(out)))
    if os.path.lexists(path):
        raise UsageError(f"{path} already exists. Give --out a new file's name, or remove that one first.")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise UsageError(f"{path.parent} is not a folder that you can write to. Give --out another place.")
    return path


def _save(text: str, path: Path) -> None:
    """What has been paid for is printed if it cannot be saved."""
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        print(text, file=sys.stderr)
        raise UsageError(
            f"Cannot write {path}: {error.strerror}. Save the contract above by hand."
        ) from error
