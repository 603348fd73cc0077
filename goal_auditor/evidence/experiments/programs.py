"""The programs that a shell command starts, as far as its text tells."""

import re

_RUNS_NO_CODE = re.compile(
    r"(?:true|false|:|exit|set|cd|pwd|export|unset|read|echo|printf|test|\[|sleep|wait|date|seq|expr|mktemp"
    r"|[ef]?grep|rg|sed|jq|cat|head|tail|wc|cut|tr|sort|uniq|tee|diff|cmp|comm|od|(?:md5|sha\d+)sum"
    r"|ls|stat|file|basename|dirname|mkdir|touch|cp|mv|rm|ln|chmod|git (?:grep|diff|show|log|status|ls-files)"
    r"|find(?!.*-(?:exec|ok))|awk(?!.*(?:system|\||-f)))(?:\s|$)",
    re.DOTALL,
)


def programs_in(command: str) -> list[str] | None:
    """Each simple command that may run the project's code, from its name on. None if the text is unreadable."""
    from ast_grep_py import SgRoot

    root = SgRoot(command, "bash").root()
    if root.find(kind="ERROR"):
        return None
    programs = []
    for node in root.find_all(kind="command"):
        name = node.field("name")
        if name is None:
            continue
        words = node.text()[name.range().start.index - node.range().start.index :]
        if not _RUNS_NO_CODE.match(words):
            programs.append(words)
    return programs
