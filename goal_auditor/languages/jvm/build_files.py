"""Taking the test settings out of a `pom.xml` or a Gradle script, for the replay.

A build file also names dependencies and modules, without which the new code would not compile. So it stays
as it is, and only the sections that say how tests run go back. If the rest is unchanged, the whole file
does. Otherwise each section is replaced by the baseline's of the same kind, or dropped if there was none.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from goal_auditor.languages.syntax import Splice, spliced

_POM_SECTION = re.compile(
    r"<plugin>(?:(?!</?plugin>).)*?>\s*(maven-(?:surefire|failsafe)-plugin)\s*<.*?</plugin>"
    r"|<(testSourceDirectory|testResources|skipTests|test|groups|excludedGroups|(?:maven\.test|surefire)\.[\w.]+)>"
    r".*?</\2>",
    re.DOTALL,
)
_GRADLE_SECTION = re.compile(
    r"""^[ \t]*((?:tasks\.|sourceSets\.)?test\b|tasks\.(?:named|withType|getByName)\W+[Tt]est\b)[^{\n]*""",
    re.MULTILINE,
)


def with_old_test_settings(path: str, old: str, new: str) -> str:
    find = _pom_sections if path.endswith(".xml") else _gradle_sections
    old_sections, new_sections = list(find(old)), list(find(new))
    if _words_besides(old, old_sections) == _words_besides(new, new_sections):
        return old
    earlier = defaultdict(list)
    for start, end, kind in old_sections:
        earlier[kind].append(old[start:end])
    splices = []
    for start, end, kind in new_sections:
        splices.append(Splice(start, end, earlier[kind].pop(0) if earlier[kind] else ""))
    return spliced(new, splices)


def _words_besides(text: str, sections: list[tuple[int, int, str]]) -> list[str]:
    return spliced(text, (Splice(start, end, "") for start, end, _ in sections)).split()


def _pom_sections(text: str) -> Iterator[tuple[int, int, str]]:
    """The start, the end and the kind of each."""
    code = re.sub(r"<!--.*?-->", lambda comment: " " * len(comment[0]), text, flags=re.DOTALL)
    for match in _POM_SECTION.finditer(code):
        yield match.start(), match.end(), match[1] or match[2]


def _gradle_sections(text: str) -> Iterator[tuple[int, int, str]]:
    """A line, with the block that it opens. The kind is the line's start and the depth of its indent."""
    end = 0
    for match in _GRADLE_SECTION.finditer(text):
        if match.start() < end:
            continue
        end, depth = match.end(), 0
        if text.startswith("{", end):
            for brace in re.finditer(r"[{}]", text[match.end() :]):
                depth += 1 if brace[0] == "{" else -1
                end = match.end() + brace.end()
                if depth == 0:
                    break
        yield match.start(), end, text[match.start() : match.end(1)]
