"""Whose fault a rehearsed check's failure is, and the setting that cures it.

A fault is the sandbox's if the check needs something that only the user can give a box: a server, a
variable, a file or a program of the host's, or a higher limit. All else is the project's, however grave,
since the agent can install, write or repair it, and that may be the goal.

A cure is a part of the project's entry in the settings. It is only ever printed.
"""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from goal_auditor.core.text import count, one_line
from goal_auditor.core.tree import Tree
from goal_auditor.evidence.checks.lacks import explains, may_be_mounted
from goal_auditor.evidence.checks.results import Run, listing_by_cause
from goal_auditor.evidence.checks.starting import Start
from goal_auditor.languages import LANGUAGES
from goal_auditor.languages.check import Check
from goal_auditor.languages.results import Case
from goal_auditor.pipeline.context import AuditContext
from goal_auditor.pipeline.provisions import Provisions
from goal_auditor.settings.places import agent_dir, settings_files
from goal_auditor.system.paths import find_program, real, search_path

Cure = dict[str, Any]

MAX_NAMED_FAILURES = 50

_LIMIT = re.compile(r"the limit that `(memoryMb|pids|diskMb|checkTimeoutMs)` sets")
_NO_PROGRAM = re.compile(r"The program (\S+) was not found")
# These cannot be installed inside a project.
_TOOLCHAINS = ("python3", "node", "npm", "go", "cargo", "make", "java", "mvn", "cmake", "ruby", "php")


@dataclass
class Outcome:
    check: Check
    detail: str
    fault: Literal["sandbox", "project"] | None = None
    fix: str = ""
    cure: Cure = field(default_factory=dict)
    cannot_run: bool = False
    stops_a_run: bool = False
    ended: bool = True


async def outcomes_of(starts: Sequence[Start], tree: Tree, context: AuditContext) -> list[Outcome]:
    search = _CureSearch(tree, context, (await context.sandbox()).shows_host_tools)
    outcomes = [search.outcome_of(start) for start in starts]
    some_tests_run = any(outcome.check.kind == "test" and not outcome.cannot_run for outcome in outcomes)
    for outcome, start in zip(outcomes, starts, strict=True):
        outcome.ended = start.ended
        outcome.detail = context.hidden.hide(outcome.detail)
        # An audit leaves out a detected check that cannot run, if others test the change.
        check = outcome.check
        is_left_out = outcome.cannot_run and not check.required and (check.kind != "test" or some_tests_run)
        if is_left_out or check.name in context.evidence_options.known_failures:
            outcome.stops_a_run = False
    return outcomes


class _CureSearch:
    def __init__(self, tree: Tree, context: AuditContext, shows_host_tools: bool) -> None:
        self._tree = tree
        self._context = context
        self._known = context.evidence_options.known_failures
        self._needs_setup = not (shows_host_tools or context.settings.setup or context.settings.image)
        self._shows_host_tools = shows_host_tools and not context.settings.setup

    def outcome_of(self, start: Start) -> Outcome:
        check, run = start.check, start.run
        if run is None:
            return Outcome(check, "It was not reached in the first seconds.")
        if start.ended and run.limit:
            return self._for_limit(check, run)
        failed = [case for case in run.having("failed") if not self._is_known(check, case)]
        if run.lacks and (failed or not run.having("failed")):
            outcome = self._for_lacks(check, run, failed)
            if outcome:
                return outcome
        if run.result.status == "unavailable":
            return self._for_absence(check, run)
        if failed or (run.result.status == "failed" and not run.having("failed")):
            return self._for_failures(check, run, failed)
        if not start.ended:
            return Outcome(check, "It starts, and was not waited for.")
        if run.having("failed"):
            return Outcome(check, f"{run.summary}, which `knownFailures` excuses.")
        return self._for_skips(check, run) or Outcome(check, f"{run.summary}.")

    def _is_known(self, check: Check, case: Case) -> bool:
        return not check.required and (check.name in self._known or any(map(case.goes_by, self._known)))

    def _for_limit(self, check: Check, run: Run) -> Outcome:
        outcome = Outcome(check, f"The sandbox's fault. {run.limit}", "sandbox", cannot_run=True)
        # A check that hangs may be what the agent is to mend.
        outcome.stops_a_run = run.result.status != "timeout"
        limit = _LIMIT.search(run.limit)
        if limit:
            now = self._context.settings.model_dump(by_alias=True)[limit[1]]
            default = type(self._context.settings)().model_dump(by_alias=True)[limit[1]]
            outcome.fix, outcome.cure = "Raise it.", {limit[1]: max(2 * now, default)}
        return outcome

    def _for_lacks(self, check: Check, run: Run, failed: Sequence[Case]) -> Outcome | None:
        lacks = [lack for lack in run.lacks if lack.kind != "network"]
        if not lacks or (self._needs_setup and not any(lack.stops_a_check for lack in lacks)):
            return None
        provisions = Provisions(self._tree, self._context)
        cure = provisions.cure_for(lacks)
        sentences = " ".join(lack.sentence for lack in lacks[:5])
        detail = f"The sandbox's fault. {sentences} It printed: {lacks[0].quote}"
        outcome = Outcome(check, detail, "sandbox", provisions.advice(), cure)
        outcome.cannot_run = run.result.status == "unavailable"
        # Where other tests run, a variable that nothing names may be the bug that the goal is about.
        is_sure = outcome.cannot_run or any(map(provisions.is_wanted, lacks))
        outcome.stops_a_run = bool(cure) and is_sure
        others = [case for case in failed if not explains(lacks, case)]
        if others and run.having("passed") and all(lack.stops_a_check for lack in lacks):
            outcome.detail += f" {count(len(others), 'other test')} failed too; try again once this is cured."
        return outcome

    def _for_absence(self, check: Check, run: Run) -> Outcome:
        cause = run.result.errors[0].message
        missing = _NO_PROGRAM.match(cause)
        name = missing[1] if missing else ""
        outcome = Outcome(
            check, f"The sandbox's fault. {cause}", "sandbox", cannot_run=True, stops_a_run=True
        )
        root = self._context.root
        on_host = None
        if name and "/" not in name:
            on_host = find_program(name, root, search_path(root))
        is_yet_to_write = "/" in name and not os.path.lexists(root / check.cwd / name)
        if self._needs_setup and not is_yet_to_write:
            outcome.fix = "This Docker engine cannot use your machine's tools, so let it install its own."
            outcome.cure = {"setup": "auto"}
        elif on_host and self._shows_host_tools and may_be_mounted(on_host, root):
            outcome.fix = f"You have it at {on_host}. Show it to the sandbox."
            outcome.cure = {"mounts": [str(_installation_of(on_host, root))]}
        elif on_host or name in _TOOLCHAINS:
            outcome.fix = f"Install {name}, or name an `image` or a `setup` that has it."
            if on_host:
                outcome.fix = f"The image lacks {name}. Name an `image` or a `setup` that has it."
            outcome.stops_a_run = name in _TOOLCHAINS and not self._context.settings.setup
        else:
            detail = f"The project's fault. It cannot run: {cause}"
            return Outcome(check, detail, "project", self._how_to_install(check), cannot_run=True)
        return outcome

    def _how_to_install(self, check: Check) -> str:
        for language in LANGUAGES:
            command = check.suffixes == language.suffixes and language.how_to_install(check, self._tree)
            if command and check.kind == "test":
                return f"Install what it needs, as with `{check.shown(command)}`."
        return "Install or write what it needs, unless that is the goal."

    def _for_failures(self, check: Check, run: Run, failed: Sequence[Case]) -> Outcome:
        if check.name in self._known and not check.required:
            return Outcome(check, "It fails, which `knownFailures` excuses.")
        if failed:
            seen = f"{count(len(failed), 'test')} failed: {listing_by_cause(failed)}."
        else:
            error = run.result.errors[0]
            seen = f"It fails: {one_line(f'{error.file}: ' * bool(error.file) + error.message, 300)}"
        if self._needs_setup and not run.having("passed"):
            fix = "This Docker engine cannot use your machine's tools. If it passes for you, let it install its own."
            return Outcome(check, f"Probably the sandbox's fault. {seen}", "sandbox", fix, {"setup": "auto"})
        outcome = Outcome(check, f"The project's fault. {seen}", "project", "It must pass for an approval.")
        if any(lack.kind == "network" for lack in run.lacks):
            outcome.detail += " It needs the network, which no sandbox has."
        if not check.required:
            names = [case.id for case in failed]
            shows_a_value = names != list(map(self._context.hidden.hide, names))
            if shows_a_value or not 0 < len(names) <= MAX_NAMED_FAILURES:
                names = [check.name]
            outcome.fix = "Unless the goal is to mend that, excuse it."
            outcome.cure = {"knownFailures": [*self._known, *names]}
        return outcome

    def _for_skips(self, check: Check, run: Run) -> Outcome | None:
        """Tests that wait for one of the user's variables leave a change unverified."""
        skipped = [case for case in run.having("skipped") if not self._is_known(check, case)]
        if not skipped:
            return None
        provisions = Provisions(self._tree, self._context)
        lacks = provisions.awaited_by(skipped)
        if not lacks:
            return None
        sentences = " ".join(lack.sentence for lack in lacks[:5])
        detail = f"The sandbox's fault. {sentences} So tests skip: {run.summary}."
        cure = provisions.cure_for(lacks)
        return Outcome(check, detail, "sandbox", provisions.advice(), cure)


def _installation_of(program: Path, root: Path) -> Path:
    """A program in a `bin` of its own needs what lies beside that. One among the user's others does not."""
    prefix = real(program).parent.parent
    is_own = real(program).parent.name == "bin" and real(program).name == program.name
    if is_own and prefix.name != ".local" and os.path.isdir(prefix / "lib") and may_be_mounted(prefix, root):
        return prefix
    return program


def merged(cures: Iterable[Cure]) -> Cure:
    total: Cure = {}
    for cure in cures:
        for key, value in cure.items():
            if isinstance(value, list):
                total[key] = list(dict.fromkeys([*total.get(key, ()), *value]))
            elif isinstance(value, dict):
                total[key] = total.get(key, {}) | value
            else:
                total[key] = value
    return total


def project_entry(cure: Cure, context: AuditContext) -> Cure:
    """Under the name that the settings have for the project, if they have one."""
    own = context.settings.project(context.root)
    name = str(context.root)
    for path, settings in context.settings.projects.items():
        if settings is own:
            name = path
    return {"projects": {name: cure}}


def paste_into(context: AuditContext) -> str:
    if context.loaded and context.loaded.file:
        return f"Add this to what {context.loaded.file} holds:"
    for_pi, general = settings_files()
    has_pi = agent_dir(context.root) and os.path.isdir(for_pi.parent)
    return f"Save this as {for_pi if has_pi else general}:"
