"""goal-auditor config, doctor and image build"""

import json
import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from goal_auditor.cli import options as opt
from goal_auditor.core.reason import EXIT_COULD_NOT_AUDIT
from goal_auditor.core.text import printable

if TYPE_CHECKING:
    from goal_auditor.pipeline.doctor import Health


@opt.with_flags("check", "no_model")
def config(
    root: opt.Root = None,
    *,
    flags: opt.Flags,
    as_json: opt.AsJson = False,
) -> None:
    """Show each setting with its source."""
    from goal_auditor.settings import load_settings
    from goal_auditor.settings.places import settings_files
    from goal_auditor.settings.validation import redacted
    from goal_auditor.workspace.location import project_root

    given = flags.options().as_settings()
    loaded = load_settings(project_root(root), given, strict=flags.untrusted)
    for warning in loaded.warnings:
        opt.warn(warning)
    values = redacted(loaded.settings.model_dump(mode="json", by_alias=True))
    _withhold_contract_files([values, *values["projects"].values()])
    if as_json:
        document = {key: {"value": value, "source": loaded.sources[key]} for key, value in values.items()}
        print(json.dumps(document, indent=2))
        return
    places = " or ".join(map(str, settings_files()))
    print(printable(f"File: {loaded.file or f'none (it would be {places})'}\n"))
    width = max(map(len, values))
    for key, value in values.items():
        shown = "-" if value is None else value if isinstance(value, str) else json.dumps(value)
        print(printable(f"{key:<{width}}  {loaded.sources[key]:<7}  {shown}"))


def _withhold_contract_files(sections: list[dict[str, object]]) -> None:
    from goal_auditor.core.run import CONTRACT_WORDS
    from goal_auditor.core.secrecy import WITHHELD
    from goal_auditor.host.audience import in_agent_shell

    for section in sections:
        if section["contract"] not in (None, *CONTRACT_WORDS) and in_agent_shell():
            section["contract"] = WITHHELD


@opt.with_flags()
def doctor(
    full: Annotated[
        bool, typer.Option("--full", help="Wait for each check to end, not only to start.")
    ] = False,
    root: opt.Root = None,
    *,
    flags: opt.Flags,
    as_json: opt.AsJson = False,
) -> int:
    """Say what is missing, and how to fix it.

    Tries the project's checks in the sandbox, and prints the settings that they need.

    Exits 0 if an audit could run now, else 3.
    """
    from goal_auditor.cli.running import run_with_progress
    from goal_auditor.pipeline.doctor import examine
    from goal_auditor.workspace.location import project_root

    project, options = project_root(root), flags.options()
    health = run_with_progress(lambda emit: examine(project, options, emit, full=full))
    if as_json:
        checks = [asdict(diagnosis) for diagnosis in health.diagnoses]
        print(json.dumps({"ok": not health.obstacles, "checks": checks, "settings": health.cure}, indent=2))
    else:
        _show_health(health)
    return EXIT_COULD_NOT_AUDIT if health.obstacles else 0


def _show_health(health: "Health") -> None:
    from rich.text import Text

    from goal_auditor.reports.text import console_on, plain, show

    console = console_on(sys.stdout)
    for found in health.diagnoses:
        mark = ("! ", "yellow")
        if found.ok:
            mark = ("✓ ", "green")
        elif found in health.obstacles:
            mark = ("✗ ", "red")
        show(console, Text.assemble(mark, (f"{found.name}: ", "bold"), plain(found.detail)))
        if found.fix and not found.ok:
            show(console, plain(f"  Fix: {found.fix}"))
    if health.cure:
        show(console, plain(f"\n{health.paste_into}"))
        # Not through the console, which would wrap a long line.
        print(json.dumps(health.cure, indent=2), flush=True)
    summary = "Ready to audit."
    if health.obstacles:
        summary = "Not ready: an audit would not be approved."
    elif health.some_cannot_run:
        summary = "An audit can start, but cannot vouch for what a check that does not run would cover."
    show(console, Text(f"\n{summary}", "bold"))


def image() -> None:
    """Manage the Docker sandbox's image."""


def build(
    base: Annotated[str | None, typer.Option(metavar="IMAGE", help="The Debian image to start from.")] = None,
    network: Annotated[
        str | None, typer.Option(metavar="NAME", help="The Docker network to build on.")
    ] = None,
    as_json: opt.AsJson = False,
) -> None:
    """Build the sandbox image from the Dockerfile."""
    from goal_auditor.isolation import build_image
    from goal_auditor.reports.live import live_view

    with live_view(sys.stderr) as emit:
        tag = build_image(emit, base=base, network=network)
    print(json.dumps({"image": tag}) if as_json else tag)
