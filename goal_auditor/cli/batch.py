"""goal-auditor batch"""

import signal
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from goal_auditor.cli import options as opt
from goal_auditor.core.errors import UsageError


@opt.with_flags()
def batch(
    jobs: Annotated[Path, typer.Argument(metavar="JOBS", help="JSON Lines: id, goal and repo on each line.")],
    out: Annotated[Path, typer.Option(metavar="RESULTS", help="Gets one report a line, as each finishes.")],
    workers: Annotated[
        int | None,
        typer.Option(min=1, max=4096, metavar="N", help="Audits at once. Default: one a processor."),
    ] = None,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="An existing Dask scheduler. Default: a local cluster."),
    ] = None,
    max_model_calls: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Conversations with a model at once, on all workers."),
    ] = None,
    max_cost_usd: Annotated[
        float | None,
        typer.Option(min=0, metavar="USD", help="Start no more jobs once RESULTS has cost this."),
    ] = None,
    *,
    flags: opt.Flags,
    as_json: opt.AsJson = False,
) -> int:
    """Run many audits. Running it again skips the finished jobs.

    Exits 0 if every job was audited, whatever its verdict.
    """
    if find_spec("distributed") is None:
        raise UsageError(
            "`batch` needs Dask. In goal-auditor's source, install it with the extra: "
            'pipx install --force ".[batch]", or pip install ".[batch]".'
        )

    from goal_auditor.batch.client import BatchPlan, run_batch
    from goal_auditor.batch.view import progress_view, summary_text
    from goal_auditor.cli.running import print_json
    from goal_auditor.reports.text import console_on, show
    from goal_auditor.settings import load_settings

    options = flags.options()
    cap = load_settings(None).settings.max_cost_usd if max_cost_usd is None else max_cost_usd
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with progress_view(sys.stderr) as watcher:
        summary = run_batch(BatchPlan(jobs, out, options, workers, scheduler, max_model_calls, cap), watcher)
    if as_json:
        print_json(summary)
    else:
        show(console_on(sys.stdout), summary_text(summary, out))
    return summary.exit_code
