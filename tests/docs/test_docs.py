"""The manual is true: its examples work, its generated parts are current, its links lead somewhere."""

import re
import subprocess
import sys

import pytest

from goal_auditor.models.pi_files import pi_providers
from goal_auditor.settings import load_settings
from goal_auditor.turn_check.persona import load_persona
from tests.docs.pages import PAGES, TOP, blocks
from tests.support import reference
from tests.support.projects import CALC, FIXED, repository, write


def test_the_python_example_runs(tmp_path):
    root = write(repository(tmp_path / "project", CALC), {"calc.py": FIXED})
    (example,) = blocks("docs/running.md", "python")
    assert (
        subprocess.check_output([sys.executable, "-c", example], cwd=root, text=True) == "True approved []\n"
    )


def test_the_example_settings_load_without_a_warning(user_dirs):
    (user_dirs / "pi" / "goal-auditor.json").write_text(blocks("docs/settings.md", "json")[0])
    loaded = load_settings(None)
    assert loaded.settings.projects and not loaded.warnings


def test_the_example_persona_and_provider_load_without_a_warning(user_dirs, tmp_path):
    (persona,), (models,) = blocks("docs/verifying.md", "yaml"), blocks("docs/models.md", "jsonc")
    write(user_dirs / "pi", {"personas/verifier.yaml": persona, "models.json": models})
    loaded, warnings = load_persona(tmp_path)
    assert list(pi_providers(user_dirs / "pi", warnings.append)) == ["gateway"]
    assert (loaded.max_loops, warnings) == (2, [])


def test_the_generated_pages_are_current():
    for page, text in reference.pages():
        assert page.read_text() == text, "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]


def test_the_readme_lists_every_page():
    readme = (TOP / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"{page.name})" not in readme] == []
