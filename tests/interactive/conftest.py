import shutil

import pytest

from goal_auditor.agents.base.commands import hosts_directory
from tests.support.projects import repository


@pytest.fixture(autouse=True)
def no_host_outlives_its_test(user_dirs):
    """A host ends when its marker goes."""
    directory = hosts_directory()
    yield
    shutil.rmtree(directory, ignore_errors=True)


@pytest.fixture
def root(tmp_path):
    return repository(tmp_path / "project", {"README": "A project.\n"}).resolve()
