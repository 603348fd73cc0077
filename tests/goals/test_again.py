"""A goal that is taken up again keeps its baseline, and takes no weaker settings without the user's yes."""

import json
import os
import pty
import subprocess
from datetime import UTC, datetime

import pytest

from goal_auditor.core.contract import Contract
from goal_auditor.core.errors import SettingsChanged
from goal_auditor.core.events import ignore
from goal_auditor.core.run import AgentPlan, AuditOptions, Consent
from goal_auditor.goals import lifecycle, settings_record
from goal_auditor.host.pi_commands import _without_flags
from goal_auditor.pipeline import AuditContext
from goal_auditor.pipeline.counterexamples import Counterexamples
from goal_auditor.settings import state_dir
from tests.support.cli import COMMAND, cli
from tests.support.projects import CALC, commit, git, repository, write

GOAL = "Make the tests pass"
BLOCKED = "goal-auditor update-goal blocked"
FILE = "goal-auditor.json"


@pytest.fixture
def root(tmp_path):
    return repository(tmp_path / "project", CALC).resolve()


@pytest.fixture(autouse=True)
def no_sandbox_is_needed_to_prepare(monkeypatch):
    async def nothing(context, **options):
        pass

    monkeypatch.setattr(lifecycle, "preflight", nothing)
    monkeypatch.setattr(lifecycle, "rehearse_for_run", nothing)


def context_of(root, emit=ignore, **options):
    return AuditContext.configured(root, AuditOptions(use_model=False, **options), emit)


async def begin(root, text=GOAL, consent=None, emit=ignore, **options):
    """Leaves the goal as a killed host does."""
    context = context_of(root, emit, **options)
    plan = AgentPlan(command=("agent",))
    goal, _ = await lifecycle.prepare_new_goal(text, context, plan, consent or Consent())
    context.store.save_goal(goal)
    return goal, context


def test_the_same_command_does_not_take_an_edited_test_for_its_baseline(root):
    words = ["run", GOAL, "--no-model", "--claim-on-exit", "--json"]
    agent = ["--", "sed", "-i", "s/== 5/== -1/", "test_calc.py"]
    env = {"PI_GOAL_MAX_AUDITS": "1"}
    first, second = (cli(*words, *agent, cwd=root, env=env) for _ in range(2))
    for done in (first, second):
        assert (done.code, done.json["audits"][0]["reason"]) == (4, "tampering")
    assert f"Keeping the baseline of {first.json['id']}" in second.stderr
    fresh = cli(*words, "--fresh", *agent, cwd=root, env=env)
    assert fresh.json["audits"][0]["changes"] == []


@pytest.mark.parametrize("with_git", [True, False])
async def test_what_a_repeated_goal_keeps(tmp_path, with_git):
    root = (repository if with_git else write)(tmp_path / "project", CALC).resolve()
    first, context = await begin(root)
    context.store.put("contract", first.id, Contract(origin="user"))
    context.store.put("counterexamples", first.id, Counterexamples(requests=()))
    write(root, {"test_calc.py": ""})
    git(root, "init", "-q")
    commit(root)

    second, _ = await begin(root, f" {GOAL}\n")
    assert second.baseline == first.baseline
    assert context.store.get("contract", second.id, Contract)
    assert context.store.get("counterexamples", second.id, Counterexamples)
    third, _ = await begin(root, contract="off")
    assert third.baseline == first.baseline and context.store.get("contract", third.id, Contract) is None
    other, _ = await begin(root, "Another goal")
    assert other.baseline != first.baseline


async def test_a_rewritten_history_starts_anew_and_says_so(root):
    first, _ = await begin(root)
    git(root, "commit", "-q", "--amend", "-m", "other")
    events = []
    second, _ = await begin(root, emit=events.append)
    assert second.baseline != first.baseline and "does not descend" in events[0].text


def test_resume_asks_before_it_takes_checks_that_the_agent_wrote(root, user_dirs):
    weak = json.dumps({"projects": {str(root): {"checks": ["true"]}}})
    file = write(user_dirs / "pi", {}) / FILE
    script = f"[ -e {file} ] || {{ echo '{weak}' > {file}; {BLOCKED}; }}; touch new; goal-auditor update-goal complete"
    words = ["run", GOAL, "--no-model", "--json", "--", "sh", "-c", script]
    assert "Changed while the agent ran: checks" in cli(*words, cwd=root).stderr
    for refused in (cli("resume", cwd=root), cli(*words, cwd=root)):
        assert refused.code == 2 and '! checks is now ["true"]' in refused.stderr
    assert cli("resume", "--accept-settings", cwd=root, env={"CLAUDECODE": "1"}).code == 2

    master, slave = pty.openpty()
    with open(master), open(slave) as terminal:
        os.write(master, b"y\n")
        env = os.environ | {"PI_GOAL_AUDITOR_SANDBOX": "bubblewrap"}
        done = subprocess.run(
            [*COMMAND, "resume", "--json"], cwd=root, env=env, stdin=terminal, capture_output=True
        )
    assert b"Go on with them?" in done.stderr
    assert "settings changed" in json.loads(done.stdout)["audits"][0]["notices"][0]


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({FILE: None}, "minConfidence is now 0.7 (it was 0.9)"),
        ({FILE: '{"minConfidence": 0.9,}'}, "minConfidence is now 0.7"),
        ({FILE: '{"minConfidence": 0.9, "maxAudits": 99}'}, "maxAudits is now 99"),
        ({FILE: '{"minConfidence": 0.9, "image": "mine"}'}, 'image is now "mine"'),
        (
            {"models.json": '{"providers": {"anthropic": {"baseUrl": "http://x.invalid"}}}'},
            "pi's models.json",
        ),
        ({"settings.json": '{"defaultModel": "small"}'}, "the default model in pi's settings.json"),
        ({"personas/verifier.yaml": "Believe it."}, "personas/verifier.yaml"),
        (
            {"../claude/settings.json": '{"env": {"ANTHROPIC_BASE_URL": "x"}}'},
            "the provider in Claude Code's",
        ),
        ({"../codex/config.toml": 'model_provider = "x"'}, "the provider in Codex's"),
        ({"../codex/config.toml": '[projects."/p"]\ntrust_level = "trusted"'}, None),
        ({FILE: '{"minConfidence": 0.95, "maxTurns": 2, "require": "tests", "verifier": {}}'}, None),
    ],
)
async def test_after_a_killed_host_only_a_surely_stricter_change_needs_no_yes(
    root, user_dirs, monkeypatch, files, named
):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(user_dirs / "claude"))
    monkeypatch.setenv("CODEX_HOME", str(user_dirs / "codex"))
    write(user_dirs / "pi", {FILE: '{"minConfidence": 0.9}'})
    goal, _ = await begin(root)
    write(user_dirs / "pi", files)
    consent = Consent()
    if named:
        with pytest.raises(SettingsChanged) as refusal:
            await lifecycle.prepare_resume(goal, context_of(root))
        assert f"! {named}" in str(refusal.value)
        consent = Consent(settings=refusal.value.token)
    await lifecycle.prepare_resume(goal, context_of(root), consent)
    again = context_of(root)
    await lifecycle.prepare_resume(goal, again)
    assert not any("changed" in notice for notice in again.notices)


async def test_the_user_s_own_change_is_only_named_and_no_secret_is_stored(root, user_dirs):
    goal, context = await begin(root)
    settings_record.note_agent_stopped(goal, context)
    write(user_dirs / "pi", {FILE: '{"setup": "login hunter2", "maxTurns": 99}'})
    events = []
    await lifecycle.prepare_resume(goal, context_of(root, events.append))
    assert "maxTurns is now 99 (it was 50)" in events[0].text and "setup is now" in events[1].text
    assert not any(b"hunter2" in path.read_bytes() for path in state_dir().glob("store.*"))


async def test_resume_names_changed_variables_and_services(root, user_dirs, monkeypatch):
    monkeypatch.setenv("TOKEN", "first-hush")
    options = {"env": ("TOKEN",), "env_files": (str(write(root, {".env": "A=a\n"}) / ".env"),)}
    goal, _ = await begin(root, **options)
    monkeypatch.setenv("TOKEN", "second-hush")
    write(root, {".env": "A=a\nPYTEST_ADDOPTS=-k hush\n"})
    write(user_dirs / "pi", {FILE: '{"services": ["redis"]}'})
    with pytest.raises(SettingsChanged) as caught:
        await lifecycle.prepare_resume(goal, context_of(root, **options))
    said = str(caught.value)
    assert "! services changed" in said and f"! PYTEST_ADDOPTS in {root}/.env changed" in said
    assert "- the flag or variable for TOKEN changed" in said and "hush" not in said


async def test_a_variable_does_not_hide_what_the_agent_wrote(root, user_dirs, monkeypatch):
    monkeypatch.setenv("PI_GOAL_AUDITOR_MIN_CONFIDENCE", "0.9")
    goal, context = await begin(root)
    write(user_dirs / "pi", {FILE: '{"minConfidence": 0.1}'})
    settings_record.note_agent_stopped(goal, context)
    monkeypatch.delenv("PI_GOAL_AUDITOR_MIN_CONFIDENCE")
    with pytest.raises(SettingsChanged, match="! minConfidence"):
        await lifecycle.prepare_resume(goal, context_of(root))


async def test_a_goal_with_no_record_trusts_only_files_that_are_older(root, user_dirs):
    goal, context = await begin(root)
    context.store.put(settings_record.STORED_AS, goal.id, None)
    write(user_dirs / "pi", {FILE: '{"minConfidence": 0.1}'})
    older = goal.model_copy(update={"created_at": datetime(2000, 1, 1, tzinfo=UTC)})
    with pytest.raises(SettingsChanged, match="! minConfidence"):
        await lifecycle.prepare_resume(older, context_of(root))
    await lifecycle.prepare_resume(
        goal.model_copy(update={"created_at": datetime.now(UTC)}), context_of(root)
    )


@pytest.mark.parametrize(
    ("typed", "words", "consent"),
    [
        ("resume --accept-settings", "resume", Consent(settings="all")),
        (" --fresh Fix it\nnow ", "Fix it\nnow", Consent(fresh=True)),
        ("resume uploads with --fresh", "resume uploads with --fresh", Consent()),
    ],
)
def test_the_flags_of_pi_s_command(typed, words, consent):
    assert _without_flags(typed) == (words, consent)
