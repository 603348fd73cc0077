"""Which tests skip only because the sandbox lacks a variable that the user has?

Reading a skip's condition would take an interpreter for each language, so it is tried instead. The user's
variables that the tests mention are given a stand-in value, and the skipped tests are run again. One
that no longer skips as it did was waiting for them. Of the user's own values, only a plain
`true`, `yes` or `on` enters the sandbox.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from goal_auditor.evidence.checks.failures import named_as_known
from goal_auditor.evidence.checks.results import Run, ids_of, without
from goal_auditor.evidence.checks.runner import CheckRunner
from goal_auditor.languages import syntax_of, toolchains
from goal_auditor.languages.check import Check
from goal_auditor.languages.results import Case, Focus
from goal_auditor.languages.roles import role_of

_NAME = re.compile(r"\b[A-Z][A-Z0-9_]+\b")
_READ = re.compile(r"(?:environ|[gG]etenv|LookupEnv|\benv)(?:\.get)?\W{1,3}([A-Za-z_]\w+)")
_SETTINGS_FILE = re.compile(r"conf|settings|env")
# What describes the user's session or steers a toolchain, and the keys that no sandbox may have.
_NOT_TO_PASS = re.compile(
    r"HOME|PATH|LANG|LANGUAGE|TERM|TMPDIR|TMP|TEMP|USER|LOGNAME|PWD|OLDPWD|SHELL|SHLVL|HOSTNAME|TZ|COLUMNS|LINES"
    r"|EDITOR|VISUAL|PAGER|\w*COLOR\w*|VIRTUAL_ENV|(?:LC|LD|XDG|SSL|GIT|NODE|PYTEST|CARGO|CONDA|GOAL_AUDITOR)_\w+"
    r"|PYTHON\w+|GO(?:PATH|ROOT|FLAGS|OS|ARCH|\w*CACHE)|(?:ANTHROPIC|OPENAI|GEMINI|GOOGLE)_(?:API_KEY|AUTH_TOKEN)"
)
_SWITCHES = ("true", "yes", "on")


@dataclass(frozen=True)
class VariableSkips:
    variables: Sequence[str]
    cases: Sequence[Case]

    @property
    def advice(self) -> str:
        flags = " ".join(dict.fromkeys(map(_flag_for, self.variables)))
        return f"Add {flags}. The sandbox reaches no server but those that --service starts."


def _flag_for(name: str) -> str:
    """The user's own database is out of reach, so its address would be of no use."""
    scheme = os.environ[name].partition("://")[0]
    if name.startswith("PG") or (name == "DATABASE_URL" and scheme.startswith("postg")):
        return "--service postgres"
    if name == "REDIS_URL":
        return "--service redis"
    return f"--env {name}"


async def skips_for_variables(runner: CheckRunner, check: Check, run: Run) -> VariableSkips | None:
    skipped = run.having("skipped")
    skipped = without(skipped, ids_of(named_as_known(runner, check, skipped)))
    if not skipped or not run.finished:
        return None
    files, said = set(), ""
    for case in skipped:
        files.update(runner.new.files_of(case))
        said += f" {case.message}"
    nearby = " ".join([said, *map(runner.new.text, files)])
    variables = users_variables({*_NAME.findall(nearby), *_READ.findall(nearby), *_read_by_helpers(runner)})
    variables = [name for name in variables if name not in runner.options.variables]
    if not variables:
        return None
    tried = await runner.run(_with_stand_ins(check, variables), focus=_focus_on(files, skipped))
    waiting = [case for case in skipped if _went_further(case, tried, variables)]
    if not waiting:
        return None
    return VariableSkips(_named_in(said, variables) or _named_in(nearby, variables) or variables, waiting)


def _named_in(text: str, variables: Sequence[str]) -> list[str]:
    return [name for name in variables if name in text]


def _focus_on(files: set[str], cases: Sequence[Case]) -> Focus | None:
    if not files:
        return None
    names = set()
    for case in cases:
        if not case.name:
            return Focus(frozenset(files))  # a whole file was skipped
        names.add(case.unnumbered)
    return Focus(frozenset(files), frozenset(names))


def _read_by_helpers(runner: CheckRunner) -> set[str]:
    """A condition for skipping often lies in a fixture, a helper or the project's settings."""
    names = set()
    for path in runner.new.tree.entries:
        if syntax_of(path) and (_SETTINGS_FILE.search(path) or role_of(path) != "source"):
            names.update(_READ.findall(runner.new.text(path)))
    return names


def users_variables(names: set[str]) -> list[str]:
    for toolchain in toolchains():
        names -= set(toolchain.offline_env)
    variables = []
    for name in sorted(names):
        if name.isascii() and os.environ.get(name) and not _NOT_TO_PASS.fullmatch(name):
            variables.append(name)
    return variables


def _with_stand_ins(check: Check, variables: Sequence[str]) -> Check:
    exports = ""
    for name in variables:
        value = os.environ[name]
        if value.lower() not in _SWITCHES:
            value = "1"
        exports += f"export {name}={value}; "
    return replace(
        check, command=exports + check.command, fallback=check.fallback and exports + check.fallback
    )


def _went_further(case: Case, tried: Run, variables: Sequence[str]) -> bool:
    suites = set()
    for again in tried.cases:
        if again.id == case.id:
            return again.outcome in ("passed", "failed") or again.message != case.message
        suites.add(again.suite)
    if not case.name:
        return case.suite in suites
    # The stand-in kept the test from loading, so only the words of the skip can tell.
    return bool(_named_in(case.message, variables))
