"""What every format says about a record."""

from datetime import UTC, datetime

from goal_auditor.core.report import STATUS_WORDS, CheckResult, Opinion, Report
from goal_auditor.core.run import RunResult
from goal_auditor.core.turn_report import TurnReport
from goal_auditor.reports.label import Label, Tone
from goal_auditor.reports.requirements import CLAIM_LABELS
from goal_auditor.reports.stored import Stored
from goal_auditor.reports.text import duration, spending
from goal_auditor.reports.turns import turn_status

STATUSES = CLAIM_LABELS | {
    "timeout": Label("bad", STATUS_WORDS["timeout"]),
    "unavailable": Label("warn", STATUS_WORDS["unavailable"]),
}


def outcome(record: Report | RunResult) -> Label:
    if isinstance(record, RunResult):
        if record.status == "complete":
            return Label("good", "Goal complete")
        return Label("warn", "Paused, not complete", words(record.pause_reason or "unfinished"))
    if record.approved:
        return Label("good", "Approved", "" if record.auditor else "on evidence alone")
    if record.reason.not_done:
        return Label("bad", "Not done", words(record.reason))
    return Label("warn", "Could not audit", words(record.reason))


def outcome_now(stored: Stored) -> Label:
    """An approval of files that are gone must not look like one of those that are there."""
    label = outcome(stored.record)
    lapsed = stored.standing is not None and stored.standing.matches is False
    return Label("warn", label.text, "out of date") if lapsed else label


def conclusion(opinion: Opinion) -> Label:
    if opinion.failure or opinion.verdict is None:
        return Label("warn", words(opinion.failure or "no_verdict"))
    return Label("good" if opinion.verdict == "approved" else "bad", opinion.verdict)


def verification(said: TurnReport) -> Label:
    tone: Tone = "good" if said.status == "verified" else "bad" if said.status == "failed" else "warn"
    return Label(tone, turn_status(said))


def speaker(opinion: Opinion) -> str:
    return f"Second opinion ({opinion.mode})" if opinion.role == "verifier" else "Auditor"


def check_output(check: CheckResult) -> str:
    places = ((":".join(str(part) for part in (e.file, e.line) if part), e.message) for e in check.errors)
    return check.output_tail or "\n".join(f"{place}: {text}" if place else text for place, text in places)


def facts(report: Report) -> dict[str, str]:
    auditor = report.auditor
    thinking = f", thinking {auditor.thinking_level}" if auditor and auditor.thinking_level else ""
    known = {
        "Audit": report.id,
        "Repeats": report.repeats,
        "When": moment(report.created_at),
        "Baseline": f"{'' if report.baseline else 'none: '}{report.baseline_description or report.baseline or ''}",
        "Tree": report.fingerprint and report.fingerprint[:12],
        "Sandbox": report.sandbox,
        "Auditor": f"{auditor}{thinking}" if auditor else "no model asked",
        "Confidence": None if report.confidence is None else f"{report.confidence:g}",
        "Usage": spending(report.usage),
        "Took": millis(report.duration_ms),
    }
    return {name: value.removesuffix(": ") for name, value in known.items() if value}


def words(name: str) -> str:
    return name.replace("_", " ")


def moment(time: datetime) -> str:
    return time.astimezone(UTC).strftime("%Y-%m-%d %H:%M UTC")


def millis(milliseconds: int) -> str:
    return duration(milliseconds / 1000)
