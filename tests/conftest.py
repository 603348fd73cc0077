"""Every test gets its own state and settings, and none sees the developer's keys."""

import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.markers import needs_of

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

PRIVATE = (
    "PI_",
    "GOAL_AUDITOR_",
    "ANTHROPIC_",
    "OPENAI_",
    "GEMINI_",
    "GOOGLE_GEMINI_",
    "CLAUDE",
    "CODEX_",
    "VERIFY_ROOT",
    "TMUX",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Runs before `-m` chooses among the tests."""
    for test in items:
        for name in sorted(needs_of(test)):
            test.add_marker(name)


@pytest.fixture(autouse=True)
def user_dirs(tmp_path_factory, monkeypatch):
    """A scratch home for pi's agent directory and for the platform's config, state and cache."""
    home = tmp_path_factory.mktemp("user")
    for name in [name for name in os.environ if name.startswith(PRIVATE)]:
        monkeypatch.delenv(name)
    for name, folder in [
        ("PI_CODING_AGENT_DIR", "pi"),
        ("XDG_CONFIG_HOME", "config"),
        ("XDG_STATE_HOME", "state"),
        ("XDG_CACHE_HOME", "cache"),
    ]:
        (home / folder).mkdir()
        monkeypatch.setenv(name, str(home / folder))
    return home


@pytest.fixture
def own_tmpdir(monkeypatch):
    """Hosts meet in TMPDIR, so with one of its own a test sees no other test's. It must be short."""
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        monkeypatch.setenv("TMPDIR", directory)
        monkeypatch.setattr(tempfile, "tempdir", directory)
        yield Path(directory)
