"""Backing, proofs, dismissals and leads in every format, and what no format may let through."""

import io
import json
import re
from dataclasses import replace

import pytest

from goal_auditor.core.journal import TurnLog
from goal_auditor.core.secrecy import for_agent
from goal_auditor.core.text import json_text
from goal_auditor.reports import history
from goal_auditor.reports.html import html
from goal_auditor.reports.markdown import markdown
from goal_auditor.reports.past_text import stored_text
from goal_auditor.reports.requirements import requirement_groups
from goal_auditor.reports.sarif import sarif
from goal_auditor.reports.stored import Audit, Stored
from goal_auditor.reports.text import console_on, show
from goal_auditor.reports.turn_logs import whole_turn
from goal_auditor.store import Store
from goal_auditor.turn_check.statements import read_statements
from tests.reports import samples


def printed(renderable):
    stream = io.StringIO()
    show(console_on(stream), renderable)
    return stream.getvalue()


def text(stored):
    return printed(stored_text(stored))


def as_sarif(stored):
    return json_text(sarif(stored))


def as_json(stored):
    return json_text(stored.record.model_dump(mode="json"))


FORMATS = [text, markdown, html, as_sarif, as_json]


def test_each_proof_stands_once_under_its_own_requirement():
    report = samples.proven().report
    shown = []
    for title, group in requirement_groups(report).items():
        for each in group:
            shown.append((title.split()[0], each.label.text, [report.proofs.index(p) for p in each.proofs]))
    assert shown == [
        ("Contract", "holds", [0]),
        ("Contract", "dismissed", [1, 3]),
        ("Requirements", "passed", [4, 5]),
        ("Requirements", "disproved", [6]),
        ("Earlier", "passed", [2]),
        ("Other", "passed", [7]),
    ]


@pytest.mark.parametrize("render", FORMATS)
def test_every_format_has_the_backing_the_counterexample_the_dismissal_and_the_leads(render):
    page = render(Stored((samples.proven(),)))
    assert re.search(r'backing"?: "?tests', page)
    for expected in ["1h-5m", "3300 seconds", "does not ask for capitals", "An assertion went"]:
        assert expected in page
    run = samples.run((samples.proven(), samples.approval(backing="proofs")))
    assert re.search(r'backing"?: "?proofs', render(run))


def test_the_backing_is_beside_the_verdict_and_an_older_record_has_none(tmp_path):
    run = samples.run((samples.proven(), samples.approval(backing="proofs")))
    assert "✓ GOAL COMPLETE · backing: proofs\n" in text(run)
    assert markdown(run).startswith("## ✅ Goal complete · backing: proofs\n")
    assert "backing" not in text(samples.run()) + markdown(samples.run())
    store = Store(tmp_path)
    store.save_goal(samples.goal())
    for audit in run.audits:
        store.save_audit(audit.report, None, run.run.id)
    for listing, row in [(history.audits, "rejected +tests"), (history.runs, "complete +proofs")]:
        found = history.history_of(listing(store, history.Filter()), None)
        assert re.search(row, printed(history.history_text(found, "record", 200)))


@pytest.mark.parametrize("render", FORMATS)
def test_the_agent_sees_the_counterexample_and_nothing_of_the_contract(render):
    audit = samples.proven()
    page = render(Stored((Audit(for_agent(audit.report), audit.diff),)))
    assert "1h-5m" in page and "Days and hours add up" in page
    assert not re.search("781200|604800", page)
    assert "781200" in html(Stored((audit,)))


def test_stars_are_kept():
    stored = Stored((samples.proven(),))
    assert "**kwargs" in text(stored) and "**kwargs" in html(stored) and r"\*\*kwargs" in markdown(stored)
    (said,) = read_statements("- **I ran** `pytest tests/**/a.py` and it passed.").statements
    assert said.subject == "pytest tests/**/a.py"


@pytest.mark.parametrize("stored", samples.hostile(), ids=["audit", "run"])
@pytest.mark.parametrize("render", FORMATS)
def test_no_format_gives_a_ci_runner_a_command(render, stored):
    page = render(stored)
    assert "forged" in page and not re.search(r"(?m)^\s*::|##(vso)?\[", page)
    assert json.loads(json_text(samples.HOSTILE)) == samples.HOSTILE


def test_a_long_turn_is_abridged_without_hiding_a_file_or_joining_commands():
    audit = samples.audit({"a.md": "old\n" * 300, "b.py": "1\n"}, {"b.py": "2\n"})
    steps = [{"kind": "tool", "tool": "bash", "text": "cd src\nrm x" + "\n:" * 50}]
    log = TurnLog(index=1, steps=steps, changes=audit.report.changes, diff=audit.diff)
    stored = replace(samples.run((samples.approval(),), status="paused"), logs={1: log})
    shown = text(stored)
    assert re.search(r"bash cd src\n +│ +rm x\n", shown) and "+2\n" in shown and shown.count("-old") < 20
    assert "--turn 1" in shown and "did not complete on this approval" in shown
    assert printed(whole_turn(log, "id")).count("-old") == 300
