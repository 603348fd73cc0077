"""make: the usual targets of the Makefile at the project's top, for a project with no other way to test."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from goal_auditor.core.tree import Change, Edits, Tree
from goal_auditor.languages.check import Check, Kind
from goal_auditor.languages.paths import in_test_folder, join
from goal_auditor.languages.protocol import Language

_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_TARGETS: dict[Kind, tuple[str, ...]] = {
    "typecheck": ("typecheck", "type-check"),
    "lint": ("lint",),
    "build": ("build",),
    "test": ("test", "tests", "check"),
}
_RULE = re.compile(r"^(\w[\w ./-]*)::?(?![:=])", re.MULTILINE)
_RUNS_MAKE = re.compile(r"\bmake\b")
_MAKES_TESTS = re.compile(r"((?:^|[;&|(]) *make)(?=[^;&|\n]* (tests?|check)(?![^\s;&|)]))")
_COMPILED = (".c", ".cc", ".cpp", ".go", ".rs", ".ts", ".java")
_LISTED_BY_HAND = (".c", ".cc", ".cpp", ".h", ".hpp")


class Make(Language):
    is_fallback = True
    harness_files = r"(?:gnu)?makefile|.+\.mk"
    cannot_run = r"^make\S*: \*\*\* (?:.* Error 12[67]$|No rule to make target '[\w-]+'\. )"
    did_nothing = r"\Amake: (?:Nothing to be done for '.+'|'.+' is up to date)\.\s*\Z"
    absences = ((r"^g?make\S*: (\S+): No such file or directory$", r"The program \1 was not found"),)

    def detect(self, tree: Tree, root: Path) -> Iterator[Check]:
        makefiles = [name for name in _MAKEFILES if name in tree]
        if not makefiles:
            return
        targets = " ".join(_RULE.findall(tree.text(makefiles[0]) or "")).split()
        for kind, names in _TARGETS.items():
            for name in names:
                if name in targets:
                    yield Check(kind, f"make-{name}", f"make {name}")
                    break

    def prepare_command(self, command: str) -> str:
        """Beside a folder named `test`, make takes a target of that name for done, unless it is phony."""
        return _MAKES_TESTS.sub(r"\1 $([ ! -e \2 ] || echo --eval=.PHONY:\2)", command)

    def files_to_refresh(self, check: Check, tree: Tree) -> list[str]:
        """make trusts any ignored binary that is newer than its sources."""
        if not _RUNS_MAKE.search(check.command):
            return []
        return [path for path in tree.entries if path.endswith(_COMPILED)]

    def scripts_run_by(self, check: Check, tree: Tree) -> Iterator[str]:
        if _RUNS_MAKE.search(check.command):
            for name in _MAKEFILES:
                yield tree.text(join(check.cwd, name)) or ""

    def harness_for_replay(self, change: Change, path: str) -> Edits | None:
        """A file stays as it is if it only follows the sources that came or went, as a list of objects does."""
        stems = set()
        for source, status in change.paths.items():
            if status != "modified" and source.endswith(_LISTED_BY_HAND) and not in_test_folder(source):
                stem = posixpath.splitext(source)[0]
                stems.update([stem, posixpath.basename(stem)])
        if not stems or change.before is None:
            return None
        old, new = change.before.text(path), change.after.text(path)
        if old is not None and new is not None and _words_besides(old, stems) == _words_besides(new, stems):
            return {}
        return None


def _words_besides(text: str, stems: set[str]) -> list[str]:
    return [word for word in text.split() if posixpath.splitext(word)[0] not in stems]
