import pytest

from tests.support.agents import AgentRig
from tests.support.projects import repository


@pytest.fixture
def root(tmp_path):
    return repository(tmp_path / "project", {"README": "A project.\n"})


@pytest.fixture
def rig(agent, tmp_path):
    """Every test that uses it also shows that no process was left behind."""
    with AgentRig(agent, tmp_path) as rig:
        yield rig
        assert rig.network.processes() == {}
