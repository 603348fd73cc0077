"""What can be told from a check's command, and what it needs before it runs."""

import re
from collections.abc import Sequence

from goal_auditor.core.tree import Tree
from goal_auditor.languages import LANGUAGES
from goal_auditor.languages.check import INSPECTION, Check, Kind
from goal_auditor.languages.paths import join, named_paths
from goal_auditor.languages.protocol import NEVER
from goal_auditor.languages.roles import is_checker

_PLAIN_WORDS: dict[Kind, str] = {"test": r"test|spec\b", "typecheck": r"type-?check", "lint": r"lint|fmt\b"}
_INSPECTS = re.compile(r"[\s!]*(?:grep|test|\[|ls|true|sleep)(?: (?:[^;|`$\n'\"]|'[^']*'|\"[^\"`$]*\")*)?$")
_STARTED_FILE = re.compile(
    r"(?:^|[;&|(\"@]|\b(?:sh|bash|node|python[\d.]*|PYTHON\)|source))[ \t]*([\w./-]+\.\w+)", re.MULTILINE
)


def given_check(command: str) -> Check:
    """A command of the user's, as a check."""
    if all(_INSPECTS.match(part) for part in re.split(r"&&|\|\|", command)):
        return Check("lint", INSPECTION, command, name=command, required=True)
    return Check(_kind_of(command), command, command, name=command, required=True)


def _kind_of(command: str) -> Kind:
    for kind, plain_words in _PLAIN_WORDS.items():
        tools = [dict(language.tool_names).get(kind, NEVER) for language in LANGUAGES]
        if re.search("|".join([plain_words, *tools]), command):
            return kind
    if re.search(r"check|verify", command):
        return "test"
    # A command that names no known tool may prepare for the next, as a build does.
    return "build"


def promises_tests(check: Check) -> bool:
    """Whether the check is certain to be meant to run the project's tests."""
    if check.kind != "test":
        return False
    if check.suffixes:
        return True  # a language detected it as the way to test its own files
    return any(re.search(rf"\b(?:{language.test_commands})(?: |$)", check.command) for language in LANGUAGES)


def starts(check: Check, path: str) -> bool:
    """Whether the command names this file, and the file's name says that it does the checking."""
    return is_checker(path) and path in named_paths(check.command, check.cwd)


def check_scripts(tree: Tree, check: Check) -> set[str]:
    """The files with ordinary names that the command, or its configuration, runs to do the checking."""
    loaded: set[str] = set()
    shell_code = [check.command]
    for language in LANGUAGES:
        loaded.update(language.files_loaded_by(check, tree))
        shell_code += language.scripts_run_by(check, tree)
    started: set[str] = set()
    while shell_code:
        for word in _STARTED_FILE.findall(shell_code.pop()):
            path = join(check.cwd, word)
            if path in tree and is_checker(path) and path not in started:
                started.add(path)
                if path.endswith("sh"):
                    shell_code.append(tree.text(path) or "")
    return loaded | started


def prepare_command(command: str) -> str:
    """The command as it is run, so that the languages' hooks stay in place."""
    for language in LANGUAGES:
        command = language.prepare_command(command)
    return command


def files_to_refresh(checks: Sequence[Check], tree: Tree) -> list[str]:
    """The files to write afresh in a box, so that nothing built earlier passes for up to date."""
    paths: set[str] = set()
    for check in checks:
        for language in LANGUAGES:
            paths.update(language.files_to_refresh(check, tree))
    return sorted(paths)
