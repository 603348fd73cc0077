import pytest

from goal_auditor.core.tree import Change
from goal_auditor.workspace import Workspace
from tests.support.projects import CALC, repository


@pytest.fixture(autouse=True)
def no_user_git_config(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def repo(tmp_path):
    return repository(tmp_path / "project", CALC | {".gitignore": "*.log\nbuild/\n"})


@pytest.fixture
def workspace(repo, state):
    return Workspace(repo, state)


@pytest.fixture
def compare(state):
    """The change that an audit of `root` would see."""

    def change(root, rev="HEAD"):
        baseline, snapshot = Workspace(root, state).begin(rev)
        return Change(baseline.tree, snapshot.tree)

    return change
