import pytest

from goal_auditor.isolation import Project
from tests.support.projects import write
from tests.support.sandboxes import BACKENDS, sandbox_for

_chosen = {}


@pytest.fixture(params=BACKENDS)
def backend(request):
    return request.param


@pytest.fixture
def root(tmp_path):
    return write(tmp_path / "project", {"hello.txt": "hello\n", "src/app.py": "x = 1\n"})


@pytest.fixture
async def sandbox(backend, root):
    """Chosen once, since choosing starts a box of its own."""
    if backend not in _chosen:
        _chosen[backend] = await sandbox_for(root, backend)
    return _chosen[backend]


@pytest.fixture
async def box(sandbox, root):
    async with sandbox.open(Project(root)) as opened:
        yield opened
