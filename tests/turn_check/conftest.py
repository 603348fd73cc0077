import pytest

from goal_auditor.core.run import AuditOptions
from goal_auditor.pipeline import AuditContext
from goal_auditor.turn_check import Transcript, TranscriptEntry, TurnChecker
from tests.support.model_server import ModelServer
from tests.support.projects import CALC, repository


@pytest.fixture
def root(tmp_path):
    return repository(tmp_path / "project", CALC | {".gitignore": "dist/\n", "src/pkg/old.py": ""})


@pytest.fixture
def model(monkeypatch):
    with ModelServer() as server:
        for name, value in server.env().items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def begin(root):
    """Starts a verifier, and gives the function that hands it a turn. A string is something said."""

    async def begin(*, use_model=True, saw_start=True):
        context = AuditContext.configured(
            root, AuditOptions(use_model=use_model, sandbox="bubblewrap"), lambda event: None
        )
        context.baseline = context.workspace.save_baseline()
        checker = await TurnChecker.configured(context, saw_start=saw_start)

        async def turn(*entries, cwd="."):
            entries = [
                TranscriptEntry("said", entry) if isinstance(entry, str) else entry for entry in entries
            ]
            report = await checker.check(Transcript(1, entries, "the request", cwd))
            assert "unexpectedly" not in str(report.notices)
            return report

        return turn

    return begin
