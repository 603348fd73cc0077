"""The contributing page's steps for a new language, carried out on a copy of the repository."""

import shutil
import subprocess
import sys

import pytest

from tests.docs.pages import TOP, blocks


@pytest.mark.tools
def test_the_example_passes_the_conformance_suite(tmp_path):
    (example,) = blocks("docs/contributing.md", "python")
    for folder in ("goal_auditor", "sandbox", "tests/support", "tests/languages"):
        shutil.copytree(TOP / folder, tmp_path / folder)
    for file in ("pyproject.toml", "Dockerfile", "tests/__init__.py", "tests/conftest.py"):
        shutil.copy(TOP / file, tmp_path / file)
    languages = tmp_path / "goal_auditor/languages"
    (languages / "bash").mkdir()
    (languages / "bash/__init__.py").write_text(example)
    registry = (languages / "__init__.py").read_text().replace("Make())", "Bash(), Make())")
    registry = registry.replace("\nfrom ", "\nfrom goal_auditor.languages.bash import Bash\nfrom ", 1)
    (languages / "__init__.py").write_text(registry)
    with (tmp_path / "tests/languages/samples.py").open("a") as samples:
        samples.write('SAMPLES["Bash"] = [BATS_SAMPLE]\n')

    suite = ["tests/languages/test_conformance.py", "-k", "Bash", f"--basetemp={tmp_path}/runs"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *suite], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert " 7 passed" in done.stdout
