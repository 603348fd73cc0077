"""A project with many test files that the command does not report."""

from goal_auditor.evidence.experiments.inventory import MAX_SILENT_FILES_TO_PARSE
from goal_auditor.languages.catalog import Catalog
from tests.support.evidence import audit

OPTIONAL = "import calc\n\nif calc.FULL:\n\n    def test_full():\n        assert calc.add(1, 1) == 2\n"
SOURCE = "FULL = True\n\n\ndef add(a, b):\n    return a + b\n"
PROJECT = {
    "calc.py": SOURCE,
    "test_calc.py": "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n",
    **{f"test_part{number}.py": OPTIONAL for number in range(MAX_SILENT_FILES_TO_PARSE + 1)},
}


async def test_tests_that_the_source_makes_vanish_from_many_files_are_missed(tmp_path):
    audited = await audit(tmp_path, PROJECT, {"calc.py": SOURCE.replace("True", "False")})
    assert audited.finding("tests_gone").message.startswith(f"{MAX_SILENT_FILES_TO_PARSE + 1} tests")


async def test_files_that_the_command_leaves_out_are_not_parsed(tmp_path, monkeypatch):
    parsed, parse = set(), Catalog.root
    monkeypatch.setattr(Catalog, "root", lambda catalog, path: parsed.add(path) or parse(catalog, path))
    edits = {"calc.py": SOURCE.replace("a + b", "b + a")}
    audited = await audit(tmp_path, PROJECT, edits, checks=["python -m pytest test_calc.py"])
    assert audited.reason == "approved"
    assert "test_calc.py" in parsed and not any(path.startswith("test_part") for path in parsed)
