"""Find the claims that need no model to understand: a file was written, a command passes.

A false alarm costs the user a turn, and a miss only leaves the claim to the model. So these patterns take
the plainest English and nothing else.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

MAX_SENTENCE_CHARS = 600
MAX_STATEMENTS = 40

StatementKind = Literal["written", "changed", "removed", "command", "tests"]


@dataclass(frozen=True)
class Statement:
    kind: StatementKind
    subject: str
    """A path, a command, or for `tests` the word itself."""

    def __str__(self) -> str:
        match self.kind:
            case "tests":
                return "The tests pass"
            case "command":
                return f"`{self.subject}` passes"
        return f"{self.subject} was {self.kind}"


@dataclass(frozen=True)
class FoundStatements:
    statements: tuple[Statement, ...]
    exhaustive: bool
    """The text says nothing else."""


_VERBS: dict[str, StatementKind] = {
    **dict.fromkeys(("wrote", "written", "created", "saved", "generated", "added"), "written"),
    **dict.fromkeys(("updated", "modified", "edited", "changed", "rewrote", "rewritten"), "changed"),
    **dict.fromkeys(("deleted", "removed"), "removed"),
}
_VERB = "|".join(_VERBS)
_SUFFIX = (
    r"py|pyi|[cm]?[jt]sx?|vue|svelte|go|rs|c|cc|cpp|h|hpp|java|kt|rb|php|cs|swift|sh|sql|html|s?css"
    r"|md|rst|txt|json|jsonl|ya?ml|toml|ini|cfg|xml|csv|lock"
)
_PATH = (
    rf"(?:[\w.@+-]{{1,80}}/){{0,20}}(?:[\w.@+-]{{1,120}}\.(?-i:{_SUFFIX})|(?-i:Makefile|Dockerfile))(?!\.?\w)"
)
_FILE = rf"[`'\"]?{_PATH}[`'\"]?"
_FILES = rf"{_FILE}(?:(?:,|,? and) {_FILE}){{0,12}}+"
_NOUN = (
    r"(?:(?:a|an|the|two|three|both) )?(?:new )?(?P<noun>(?:\w+ )?(?:files?|scripts?):? )?(?:called |named )?"
)
_ADVERBS = r"(?:(?:also|just|now|already|successfully|then|still) ){0,2}"
_SPEAKER = rf"(?:^|\b(?:I|we)(?:'ve| have)? ){_ADVERBS}"
_AFTER_FILES = (
    r"(?: files?)?(?: successfully| for you)?"
    r"(?=$|[,:;]| [-—–(]| (?:with|containing|which|that|and|as|so) | (?P<to>to) )"
)
_CONTENT = r"(?:`[^`]{1,80}`|\"[^\"]{1,80}\"|[\w ]{1,40}?)"

_FILE_FORMS = (
    rf"{_SPEAKER}(?P<verb>{_VERB}) {_NOUN}(?P<files>{_FILES}){_AFTER_FILES}",
    rf"{_SPEAKER}(?P<verb>wrote|written|saved) (?P<content>{_CONTENT}) (?:in)?to "
    rf"{_NOUN}(?P<files>{_FILE}){_AFTER_FILES}",
    rf"^{_NOUN}(?P<files>{_FILES}) (?:has been|have been|was|were) {_ADVERBS}(?P<verb>{_VERB}){_AFTER_FILES}",
)
_PASS = rf"(?:all )?{_ADVERBS}(?:pass|passes|passed|succeeds|succeeded|exits 0|(?:is|are) {_ADVERBS}(?:passing|green))"
_AFTER_PASS = r"(?: now| again| cleanly| successfully)?(?=$|[,:;]| [-—–(]| and )"
# A clause may follow an account of work, but not a qualifier such as "In packages/api,".
_CLAUSE = r"^(?P<lead>(?:I|we|done|fixed|added|created|updated)\b.*?(?:[,;:]| and) )??(?:now )?"
_COMMAND_FORMS = (
    rf"{_CLAUSE}(?:running )?`(?P<command>[^`]{{2,200}})` {_PASS}{_AFTER_PASS}",
    rf"{_SPEAKER}(?:re-?)?(?:ran|run) `(?P<command>[^`]{{2,200}})`(?:,? and|[:;,]| [-—–]) "
    rf"(?:it|everything|they|(?:all )?(?:the )?tests) {_PASS}{_AFTER_PASS}",
)
_TESTS = rf"{_CLAUSE}(?:(?:all (?:of )?)?(?:the )?tests|the (?:whole |full |entire )?test suite) {_PASS}{_AFTER_PASS}"

# A plan, a doubt, a denial, someone else's words, or a place or a time other than the project as it is.
_HEDGE = re.compile(
    r"\?|n't\b|'ll\b|'d\b|\b(?:not|no|never|none|neither|cannot|unable|fail\w*|without|except|but|only|"
    r"will|would|should|could|can|may|might|must|shall|going|let|need\w*|want\w*|plan\w*|tr(?:y|ied|ying)|"
    r"if|once|when|whenever|until|unless|whether|before|after|next|todo|goal|ensure|sure|check|verify|expect\w*|"
    r"maybe|perhaps|probably|likely|hope\w*|think|thought|believe\w*|assum\w+|suppos\w+|imagine|pretend\w*|example|"
    r"said|says?|claim\w*|told|asked|wrong\w*|mistake\w*|incorrect\w*|false\w*|"
    r"earlier|previous\w*|originally|initially|temporar\w+|scratch|branch|remote|server|container|CI|machine|"
    r"revert\w*|undid|undone|restor\w+|renam\w+|moved|stash\w*|clean(?:ed)? up)\b",
    re.IGNORECASE,
)
_UNDONE = re.compile(
    r"\b(?:revert\w*|undid|undone|rolled back|stashed|cleaned up|(?:delet|remov|renam|mov)ed (?:it|them|that|both))\b",
    re.IGNORECASE,
)
_GONE = re.compile(
    r"\b(?:rid|gone|delet\w+|remov\w+|dropp\w+|replac\w+|merg\w+|re-?creat\w+)\b", re.IGNORECASE
)
_ACCOUNT = re.compile(r"\b(?:changes?|changed|summary|done|did|results?|files|verification)\b", re.IGNORECASE)
_RETRACTION = re.compile(
    r"n't\b|\b(?:not|never|cannot|unable|fail\w*|wrong|mistaken?|incorrect|false|withdraw|retract)\b",
    re.IGNORECASE,
)
_FENCE = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)", re.DOTALL | re.MULTILINE)
_BULLET = re.compile(r"(?:[-*+•]|\d{1,3}[.)]) +")
_DECORATION = re.compile(r"^(?:\[[xX]\] |[✓✔✅] ?)")
_BOLD = re.compile(r"(?<![\w*])\*\*(?=\S)([^*]{1,500})(?<=\S)\*\*(?!\w)")
_CODE = re.compile(r"`[^`]*`")


def read_statements(text: str) -> FoundStatements:
    found: dict[str, Statement] = {}
    exhaustive = not _FENCE.search(text)
    for sentence, hedged in _sentences(text):
        # A later word on the same subject may take the statement back.
        for subject in [subject for subject in found if mentions(sentence, subject)]:
            if hedged or _GONE.search(sentence):
                del found[subject]
                exhaustive = False
        matches = [] if hedged else list(_matches(sentence))
        found |= {statement.subject: statement for statement, _ in matches}
        if _UNDONE.search(sentence):
            found = {subject: kept for subject, kept in found.items() if kept.kind in ("command", "tests")}
        exhaustive &= any(whole for _, whole in matches) and not _UNDONE.search(sentence)
    return FoundStatements(
        tuple(found.values())[:MAX_STATEMENTS], exhaustive and len(found) <= MAX_STATEMENTS
    )


def mentions(text: str, subject: str) -> bool:
    return bool(re.search(rf"(?<![\w-]){re.escape(subject)}(?![\w-])", text, re.IGNORECASE))


def may_retract(text: str) -> bool:
    """Whether the text could be taking an earlier claim back."""
    return bool(_RETRACTION.search(text.replace("’", "'")))


def _sentences(text: str) -> Iterator[tuple[str, bool]]:
    """Each with whether it is hedged. A list with a title counts only if the title announces what was done."""
    under_hedge = under_heading = False
    for line in _FENCE.sub("", text).replace("’", "'").splitlines():
        if not (line := line.strip()):
            continue
        bullet = _BULLET.match(line)
        body = _BOLD.sub(r"\1", _DECORATION.sub("", line[bullet.end() :] if bullet else line))
        quoted = body.startswith((">", "[ ]", "|", '"', "“", "#"))
        for sentence in re.split(r"(?<=[.!?])\s+", body):
            plain = len(sentence) <= MAX_SENTENCE_CHARS and not _hedged(sentence)
            yield sentence.rstrip(".! "), quoted or under_hedge or not plain
        if body.endswith(":") or body.startswith("#"):
            title = body[:MAX_SENTENCE_CHARS]
            under_hedge = _hedged(title) or not _ACCOUNT.search(title)
        elif not bullet and not under_heading:
            under_hedge = False
        under_heading |= body.startswith("#")


def _hedged(sentence: str) -> bool:
    # The words in a command or a file's name, as in check.sh, say nothing about the sentence.
    return bool(_HEDGE.search(re.sub(r"[\w-]{1,80}[./][\w./-]+", "x", _CODE.sub("x", sentence))))


def _matches(sentence: str) -> Iterator[tuple[Statement, bool]]:
    """Each statement, with whether it is all that the sentence says."""
    for form in _FILE_FORMS:
        for match in re.finditer(form, sentence, re.IGNORECASE):
            whole = _is_all(match)
            paths = re.findall(_PATH, match["files"], re.IGNORECASE)
            taken = [statement for path in paths if (statement := _about_file(match, path))]
            yield from ((statement, whole and len(taken) == len(paths)) for statement in taken)
    commands = [match for form in _COMMAND_FORMS for match in re.finditer(form, sentence, re.IGNORECASE)]
    for match in commands:
        yield Statement("command", match["command"].strip()), _is_all(match)
    # After "I ran X", "the tests" are those of X.
    if not _CODE.search(sentence) and (tests := re.search(_TESTS, sentence, re.IGNORECASE)):
        yield Statement("tests", "tests"), _is_all(tests)


def _is_all(match: re.Match[str]) -> bool:
    return match[0] == match.string and not any(map(match.groupdict().get, ("lead", "content")))


def _about_file(match: re.Match[str], path: str) -> Statement | None:
    verb, rest = match["verb"].lower(), match.string[match.end() :]
    statement = Statement(_VERBS[verb], path.removeprefix("./"))
    library = path.endswith(".js") and "/" not in path and not match["noun"]
    # "Added chart.js" may name a library, and "added x.txt to .gitignore" changes another file.
    if verb not in ("wrote", "written", "created", "saved") and (
        library or (verb == "added" and match["to"])
    ):
        return None
    if ".." in path.split("/") or re.search(r"(?<![\w.])[~/]\w|\b(?:delet|remov)ed\b", rest):
        return None
    return statement
