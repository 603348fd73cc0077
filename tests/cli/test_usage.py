"""--help, and what is said about a command line that does not parse. In this process, for speed."""

import gc
import json
import re
import sys

import pytest
import typer

from goal_auditor.cli.app import build_app, main
from tests.support.cli import Done


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    for name in ("freeze", "set_threshold"):
        monkeypatch.setattr(gc, name, lambda *_: None)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["goal-auditor", *words])
        with pytest.raises(SystemExit) as ended:
            main()
        return Done(ended.value.code, *capsys.readouterr())

    return run


def paths(command, path=()):
    yield path
    for name, child in getattr(command, "commands", {}).items():
        if not child.hidden:
            yield from paths(child, (*path, name))


@pytest.mark.parametrize("path", [*paths(typer.main.get_command(build_app()))], ids=" ".join)
def test_help_fits_the_screen_whole_and_names_no_python_type(command, path):
    done = command(*path, "--help")
    assert done.code == 0 and done.stdout.startswith(" ".join(["Usage: goal-auditor", *path, "[OPTIONS]"]))
    assert max(map(len, done.stdout.splitlines())) <= 80
    assert not re.search(r"[<>]|\{[A-Z]|\w\.\.\.$", done.stdout, re.M)
    assert command("help", *path).stdout == done.stdout


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("audt", "Did you mean 'audit'?"),
        ("fix-it", "A goal goes after `run` or `audit`."),
        ("goal fix-it", "A new goal goes after `goal set`."),
        ("image", "Name a command: build."),
        ("--no-model audit g", "A command's options go after its name."),
        ("audit g --jsn", "There is no option --jsn. Did you mean --json? See `goal-auditor audit --help`."),
        ("audit g --model x", "It is a setting: use PI_GOAL_AUDITOR_MODEL"),
        ("run g --max-turns 3 -- sh", "use PI_GOAL_MAX_TURNS"),
        ("audit g --sandbox none", "--sandbox must be auto, docker or bubblewrap, not 'none'."),
        ("goal set g --check", "requires an argument. See `goal-auditor goal set --help`."),
        ("update-goal", "Add complete or blocked to the command."),
        ("install vim", "The agent must be pi, claude or codex, not 'vim'."),
        ("batch jobs", "Add --out RESULTS to the command."),
        ("batch jobs --out o --workers 0", "--workers must be a whole number from 1 to 4,096."),
        ("batch jobs --out o --max-cost-usd $5", "--max-cost-usd must be a number from 0 up."),
        ("audit fix the bug", 'Put it in quotes: "fix the bug".'),
        ("audit --goal-file /dev/null", "/dev/null holds no text"),
        ("run g -- --no-model sh", "--no-model is not an agent"),
    ],
)
def test_wrong_usage_is_one_line_with_the_fix(command, line, said):
    done = command(*line.split())
    assert (done.code, done.stdout, done.stderr.count("\n")) == (2, "", 1) and said in done.stderr


@pytest.mark.parametrize(
    "line", ["--json", "--json audit", "audit g --json=1", "show x --format json", "show x --format=json"]
)
def test_json_is_given_however_it_was_asked_for(command, line):
    done = command(*line.split())
    assert (done.code, json.loads(done.stdout)["error"]) == (2, "usage")


def test_likely_slips_are_warned_of(command, tmp_path):
    (tmp_path / "goal.md").write_text("Fix it")
    warnings = command("run", "goal.md", "--", "no-such-agent", "--no-model").stderr
    assert "--no-model comes after `--`" in warnings and "use --goal-file goal.md" in warnings


def test_shared_options_are_taken_where_they_make_no_difference(command):
    assert command("config", "--no-model", "--check", "true").code == 0
    assert command("checks", "--list", "--no-model", "--check", "true").stdout == "true\n"


def test_install_and_uninstall_give_json(command, user_dirs):
    added, removed = (command(verb, "pi", "--json").json for verb in ("install", "uninstall"))
    assert added == removed and added["changed"][0].startswith(str(user_dirs))
