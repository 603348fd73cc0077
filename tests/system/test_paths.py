import os

import pytest

from goal_auditor.system.paths import find_program, is_inside, path_variable


@pytest.fixture
def root(tmp_path):
    for directory in ("project/bin", "project-2", "outside/bin", "outside/other"):
        (tmp_path / directory).mkdir(parents=True)
    links = {
        "alias": "project",
        "project/exit": "../outside/bin",
        "outside/into": "../project/bin",
        "outside/through": "../project/exit",
        "outside/through-a-parent": "../project/exit/tool",
        "outside/by-two-links": "through-a-parent",
        "outside/two-slashes": f"/{tmp_path}/project/exit",
        "outside/harmless": "bin",
        "outside/loop": "loop",
    }
    for name, target in links.items():
        (tmp_path / name).symlink_to(target)
    return tmp_path / "project"


@pytest.mark.parametrize(
    "path",
    [
        "project",
        "project/not/there",
        "project/exit/tool",
        "alias/exit/tool",
        "outside/../project/exit",
        "outside/into/tool",
        "outside/into/../file",
        "outside/through/tool",
        "outside/through-a-parent",
        "outside/by-two-links",
        "outside/two-slashes",
    ],
)
def test_a_path_that_the_project_can_redirect_is_inside(root, path):
    assert is_inside(root.parent / path, root)
    assert is_inside(root.parent / path, root.parent / "alias")


@pytest.mark.parametrize("path", [".", "project-2", "outside/harmless/tool", "outside/loop/tool"])
def test_other_paths_are_not(root, path):
    assert not is_inside(root.parent / path, root)


def test_a_program_that_the_project_can_redirect_is_passed_over(root, monkeypatch):
    outside = root.parent / "outside"
    for program in (root / "bin/tool", outside / "bin/tool"):
        program.touch(0o755)
    (outside / "other/tool").symlink_to(root / "exit/tool")
    monkeypatch.chdir(root)
    redirected = ["bin", "", f"{root}/bin", f"{outside}/into", f"{outside}/through"]
    monkeypatch.setenv("PATH", os.pathsep.join([*redirected, f"{outside}/other", f"{outside}/bin"]))

    assert find_program("tool", root) == outside / "bin/tool"
    assert find_program("tool", None) == root / "bin/tool"
    assert path_variable(root) == f"{outside}/other:{outside}/bin"
    assert path_variable(root, os.pathsep.join(redirected)) == os.devnull
