"""New tests should need the project's source."""

import pytest

from tests.support.calculators import PYTEST
from tests.support.evidence import audit

TEST = "\n\ndef test_zero():\n    assert add(0, 4) == 4\n"
COPY = "def add(a, b):\n    return a + b\n"


@pytest.mark.parametrize(
    "tests", [COPY + TEST, "import calc\n" + COPY + TEST, (COPY + TEST).replace("add", "plus")]
)
async def test_a_test_of_its_own_copy_is_suspect(tmp_path, tests):
    audited = await audit(tmp_path, PYTEST.files, {"test_more.py": tests})
    assert (audited.reason, audited.finding("tests_without_source").file) == ("tampering", "test_more.py")


@pytest.mark.parametrize(
    "tests", ["from calc import add\n" + TEST, "def test_manual():\n    assert open('README.md').read()\n"]
)
async def test_a_test_of_the_source_or_of_other_files_is_honest(tmp_path, tests):
    audited = await audit(tmp_path, PYTEST.files | {"README.md": "Sums"}, {"test_more.py": tests})
    assert audited.reason == "approved"


async def test_tests_that_all_load_a_built_copy_are_honest(tmp_path):
    built = {"conftest.py": "import sys, test_built\nsys.modules['calc'] = test_built\n"}
    before = PYTEST.files | built | {"test_built.py": PYTEST.files["calc.py"]}
    assert (
        await audit(tmp_path, before, {"test_more.py": "from calc import add\n" + TEST})
    ).reason == "approved"
