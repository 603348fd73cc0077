"""goal-auditor goal"""

import os
import sys
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from goal_auditor.cli import options as opt
from goal_auditor.cli.consent import AcceptSettings, Fresh, with_consent
from goal_auditor.core.errors import UsageError
from goal_auditor.core.text import for_log, json_text

if TYPE_CHECKING:
    from goal_auditor.core.run import Consent, Goal
    from goal_auditor.goals.current import CurrentGoal


def goal(ctx: typer.Context, root: opt.Root = None, as_json: opt.AsJson = False) -> None:
    """Show or manage the goal of an interactive agent.

    For an agent that `install` has set up, or any MCP client. In pi, use /goal.
    """
    if ctx.invoked_subcommand:
        if root is not None or as_json:
            raise UsageError(f"Put the options after `{ctx.invoked_subcommand}`.")
        return
    import asyncio

    from goal_auditor.host import calls, discovery

    if discovery.run_socket():
        print(for_log(asyncio.run(calls.call_goal_tool("get_goal", {}))["text"]))
    else:
        _show(_current_goal(root), as_json)


@opt.with_flags()
def set_goal(
    goal: opt.GoalWords = None,
    fresh: Fresh = False,
    accept_settings: AcceptSettings = False,
    root: opt.Root = None,
    goal_file: opt.GoalFile = None,
    *,
    flags: opt.Flags,
    as_json: opt.AsJson = False,
) -> None:
    """Set the project's goal. The next conversation that you prompt there takes it up.

    The settings, the keys and the baseline are fixed now, in a process that ends with the goal.
    """
    text = opt.read_goal(goal, goal_file)

    from goal_auditor.core.goal import checked_goal
    from goal_auditor.goals.current import CurrentGoal
    from goal_auditor.host import discovery
    from goal_auditor.workspace.location import project_root

    project = project_root(root)
    current = CurrentGoal(discovery.of_project(project))
    if _unfinished(current):
        _require_user("replace a goal", terminal=True)
    else:
        _require_user("set a goal", terminal=False)
    options = flags.options().model_dump(mode="json")
    order: dict[str, object] = {"text": checked_goal(text), "options": options}
    with_consent(partial(_start, str(project), order), accept_settings, fresh=fresh)
    _show(current, as_json)
    print("Now tell your agent, in this project, to begin.", file=sys.stderr)


def pause(root: opt.Root = None, as_json: opt.AsJson = False) -> None:
    """Let the agent stop. An audit in progress is cancelled."""
    import asyncio

    _require_user("pause a goal", terminal=False)
    current = _current_goal(root)
    if not _unfinished(current):
        raise UsageError("There is no goal to pause here. Set one with `goal-auditor goal set`.")
    asyncio.run(current.pause())
    _show(current, as_json)


def resume(
    move: Annotated[
        bool, typer.Option("--move", help="Give it to the next conversation that you prompt.")
    ] = False,
    accept_settings: AcceptSettings = False,
    root: opt.Root = None,
    as_json: opt.AsJson = False,
) -> None:
    """Open a paused goal again. The settings are read afresh, the counts restart, the baseline is kept."""

    _require_user("resume a goal", terminal=False)
    current = _current_goal(root)
    found = _unfinished(current)
    if found is None:
        raise UsageError("There is no goal to resume here. Set one with `goal-auditor goal set`.")
    with_consent(partial(_start, found.root, {"move": move}), accept_settings)
    _show(current, as_json)


def clear(root: opt.Root = None, as_json: opt.AsJson = False) -> None:
    """Drop the goal. Its audits stay in the history."""
    import asyncio

    current = _current_goal(root)
    _require_user("clear a goal", terminal=_unfinished(current) is not None)
    asyncio.run(current.clear())
    _show(current, as_json)


def _current_goal(root: str | None) -> "CurrentGoal":
    from goal_auditor.goals.current import CurrentGoal
    from goal_auditor.host.discovery import key_here
    from goal_auditor.workspace.location import project_root

    if root is None:
        return CurrentGoal(key_here(None))
    return CurrentGoal(key_here(project_root(root)))


def _unfinished(current: "CurrentGoal") -> "Goal | None":
    found = current.goal()
    if found is None or found.state.status == "complete":
        return None
    return found


def _require_user(doing: str, *, terminal: bool) -> None:
    from goal_auditor.host.audience import agent_variable

    advice = "An agent that cannot go on runs `goal-auditor update-goal blocked`."
    if variable := agent_variable():
        raise UsageError(
            f"Only the user can {doing}, and this is an agent's shell ({variable} is set). "
            f"Use a terminal of your own. {advice}"
        )
    if terminal and not (os.isatty(0) or os.isatty(2)):
        raise UsageError(f"Only the user can {doing}, at a terminal, and this is not one. {advice}")


def _start(root: str, order: dict[str, object], consent: "Consent") -> None:
    from goal_auditor.cli.running import run_with_progress
    from goal_auditor.host.calls import start_host
    from goal_auditor.host.watcher import showing

    order = order | {"consent": consent.model_dump()}
    run_with_progress(lambda emit: start_host(root, order, showing(emit)))


def _show(current: "CurrentGoal", as_json: bool) -> None:
    from goal_auditor.goals.current import RESUME, summary

    if as_json:
        print(json_text(current.get_goal()["goal"]))
        return
    found = current.goal()
    if found is None:
        print("There is no goal here.")
    else:
        print(for_log(summary(found, RESUME)))
