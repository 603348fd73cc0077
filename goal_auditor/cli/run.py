"""goal-auditor run, and resume"""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from goal_auditor.agents.registry import AGENTS, located, make_agent
from goal_auditor.cli import options as opt
from goal_auditor.cli.consent import AcceptSettings, Fresh, with_consent
from goal_auditor.core.errors import UsageError

if TYPE_CHECKING:
    from goal_auditor.core.run import Consent, RunResult

MAX_MESSAGE_CHARS = 4000


@opt.with_flags()
def run(
    ctx: typer.Context,
    goal: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="GOAL -- AGENT…",
            help=f"The goal in quotes, then the agent ({', '.join(AGENTS)}) and its own flags.",
        ),
    ] = None,
    claim_on_exit: Annotated[
        bool, typer.Option("--claim-on-exit", help="Take the agent's exit status 0 as a claim.")
    ] = False,
    acp: opt.Acp = False,
    verify_turns: Annotated[
        bool, typer.Option("--verify-turns", help="Check what the agent says after every turn.")
    ] = False,
    confine: Annotated[
        bool,
        typer.Option(
            "--confine",
            help="Let the agent write little but the project, and hide the gate from it. Linux only.",
        ),
    ] = False,
    fresh: Fresh = False,
    accept_settings: AcceptSettings = False,
    root: opt.Root = None,
    goal_file: opt.GoalFile = None,
    *,
    flags: opt.Flags,
    as_json: opt.AsJson = False,
) -> int:
    """Drive an agent until the goal is approved or paused.

    AGENT may also be any other command. That gets the prompt on stdin or in place of an argument {prompt},
    and claims the goal with `goal-auditor update-goal complete`.

    Exits 0 once the goal is approved, 3 if it could not be audited from the start, and 4 on a pause.

    Example: goal-auditor run "Make the tests pass" -- pi
    """
    agent = opt.agent_command(ctx, 'goal-auditor run "Make the tests pass" -- pi')
    text = opt.read_goal(goal, goal_file)

    from goal_auditor.cli.running import run_with_progress
    from goal_auditor.core.goal import checked_goal
    from goal_auditor.core.run import AgentPlan
    from goal_auditor.goals import runs
    from goal_auditor.workspace.location import project_root

    project = project_root(root)
    plan = AgentPlan(
        command=located(agent, project),
        claim_on_exit=claim_on_exit,
        acp=acp,
        verify_turns=verify_turns,
        confined=confine,
    )
    options = flags.options()
    checked_goal(text)

    def start(consent: "Consent") -> "RunResult":
        return run_with_progress(
            lambda emit: runs.start(text, project, plan, options, make_agent, emit, consent),
            beside_agent=True,
        )

    return _finish(with_consent(start, accept_settings, fresh=fresh), as_json)


def resume(
    run_id: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="Default: this project's latest unfinished run.")
    ] = None,
    message: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Tell the agent this, as when it is blocked.")
    ] = None,
    accept_settings: AcceptSettings = False,
    root: opt.Root = None,
    as_json: opt.AsJson = False,
) -> int:
    """Continue a paused or killed run.

    The settings are read afresh and the counts start again. The baseline and the conversation are kept.
    A setting that was weakened while the agent ran needs your yes, or --accept-settings.
    """
    from goal_auditor.cli.running import run_with_progress
    from goal_auditor.goals import runs
    from goal_auditor.workspace.location import project_root

    project = project_root(root)
    if message is not None:
        _check_message(message)

    def start(consent: "Consent") -> "RunResult":
        return run_with_progress(
            lambda emit: runs.resume(run_id, project, make_agent, emit, consent, message), beside_agent=True
        )

    return _finish(with_consent(start, accept_settings), as_json)


def _check_message(message: str) -> None:
    from goal_auditor.host.audience import require_user

    require_user("send the agent a message")
    if not message.strip():
        raise UsageError("--message is empty. Say what the agent should know, or leave the option out.")
    if len(message) > MAX_MESSAGE_CHARS:
        raise UsageError(
            f"--message is over the limit of {MAX_MESSAGE_CHARS:,} characters. Put it in a file, and name that."
        )


def _finish(result: "RunResult", as_json: bool) -> int:
    from goal_auditor.cli.running import print_json
    from goal_auditor.host.audience import for_this_shell
    from goal_auditor.reports.text import console_on, run_text, show

    result = result.model_copy(update={"audits": tuple(map(for_this_shell, result.audits))})
    print(file=sys.stderr)
    show(console_on(sys.stderr if as_json else sys.stdout), run_text(result))
    if as_json:
        print_json(result)
    return result.exit_code
