"""Tests and assertions in Rust, whose unit tests sit inside the source files."""

import re
from collections.abc import Iterator, Sequence
from itertools import count
from typing import TYPE_CHECKING

from goal_auditor.languages.syntax import (
    PLANTED_PIECES,
    Declared,
    Splice,
    Syntax,
    accepted_pieces,
    end_of,
    field_text,
    inserting,
    parts,
    replacing,
    rewritten,
    spliced,
    start_of,
    wrong_scalar,
)

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_TEST_MARK = re.compile(r"#\[\s*(?:\w+::)*(?:test|rstest)\b")
_ONLY_IN_TESTS = re.compile(r"#\[\s*cfg\(\s*(?:all\(\s*)?test\b")
_BUILDS_A_VALUE = re.compile(r"[A-Z]\w*|vec|new|from|into|to_string|to_owned")


def _attributes(item: "SgNode") -> list["SgNode"]:
    found, earlier = [], item.prev()
    while earlier and (earlier.kind() == "attribute_item" or "comment" in earlier.kind()):
        found += [earlier] if earlier.kind() == "attribute_item" else []
        earlier = earlier.prev()
    return found


def _declared(path: str, root: "SgNode") -> Iterator[Declared]:
    for node in root.find_all(kind="function_item"):
        attributes, body = [attribute.text() for attribute in _attributes(node)], node.field("body")
        if body and any(_TEST_MARK.match(attribute) for attribute in attributes):
            modules = [field_text(outer, "name") for outer in node.ancestors() if outer.kind() == "mod_item"]
            scope = "".join(f"{module}::" for module in reversed(modules))
            should_fail = any("should_panic" in attribute for attribute in attributes)
            yield Declared(path, field_text(node, "name"), node, body, scope, should_fail=should_fail)


def _panic(pieces: str) -> str:
    return f'panic!("{{}}{{}}", {pieces.replace(" + ", ", ", 1)})'


def _plant(test: Declared) -> Splice:
    return inserting(start_of(test.body) + 1, f" if true {{ {_panic(PLANTED_PIECES)}; }}")


def _doom(test: Declared) -> Iterator[Splice]:
    if test.body.find(kind="return_expression"):
        yield _plant(test)
    else:
        yield inserting(start_of(test.body), "{ let outcome = ")
        yield inserting(end_of(test.body), f"; if true {{ {_panic(PLANTED_PIECES)}; }} outcome }}")


def _wrong(path: str, root: "SgNode") -> Iterator[Splice]:
    for call in root.find_all(kind="macro_invocation", regex=r"^assert(?:_eq)?!"):
        parent, tokens = call.parent(), parts(call)[-1].children()[1:-1]
        # A closure cannot hold these, and a comma within generics or closure parameters misleads the split.
        unsuited = re.search(r"\?|\b(?:await|return|break|continue)\b|::<|\|", call.text())
        if unsuited or parent is None or parent.kind() not in ("expression_statement", "block"):
            continue
        if not any(map(_is_for_tests, call.ancestors())) or not (
            changes := _falsified(field_text(call, "macro"), tokens)
        ):
            continue
        attempt = f"::std::panic::AssertUnwindSafe(|| {{ {rewritten(call, changes)}; }})"
        complaint = _panic(accepted_pieces(path, call))
        yield replacing(
            call, f"if ::std::panic::catch_unwind({attempt}).is_ok() {{ {complaint} }} else {{ () }}"
        )


def _is_for_tests(item: "SgNode") -> bool:
    return any(
        _TEST_MARK.match(mark.text()) or _ONLY_IN_TESTS.match(mark.text()) for mark in _attributes(item)
    )


def _falsified(macro: str, tokens: list["SgNode"]) -> list[Splice]:
    arguments: list[list[SgNode]] = [[]]
    for token in tokens:
        if token.text() == ",":
            arguments.append([])
        else:
            arguments[-1].append(token)
    if macro == "assert_eq":
        return next((found for side in reversed(arguments[:2]) if (found := _wrong_value(side))), [])
    texts = [token.text() for token in arguments[0]]
    if texts.count("==") == 1 and "&&" not in texts:
        return _wrong_value(arguments[0][texts.index("==") + 1 :])
    return (
        [inserting(start_of(arguments[0][0]), "!("), inserting(end_of(arguments[0][-1]), ")")]
        if texts
        else []
    )


def _wrong_value(tokens: list["SgNode"]) -> list[Splice]:
    """Change every literal in an expression that only builds a value."""
    splices, waiting, nudges = [], list(tokens), count(2)
    while waiting:
        token = waiting.pop()
        later = token.next()
        if token.kind() == "token_tree":
            waiting += token.children()
        elif token.kind() == "identifier":
            if not _BUILDS_A_VALUE.fullmatch(token.text()) and not (later and later.text() == ":"):
                return []
        elif token.text() in (";", "*", "/", "%", "..", "..="):
            return []
        elif token.kind() != "char_literal" and (wrong := wrong_scalar(token.text(), min(next(nudges), 20))):
            splices.append(replacing(token, wrong))
    return splices


def _inline_tests(root: "SgNode") -> dict[str, Splice]:
    """The top-level items that exist only for tests, with their attributes, by kind and name."""
    items = {}
    offset = start_of(root)
    for item in parts(root):
        if item.kind() != "attribute_item" and _is_for_tests(item):
            start, end = start_of(_attributes(item)[-1]), end_of(item)
            items[_key(item)] = Splice(start, end, root.text()[start - offset : end - offset])
    return items


def _with_tests_of(donor: "SgNode", text: str, root: "SgNode") -> str | None:
    wanted, own = _inline_tests(donor), _inline_tests(root)
    wanted_texts = [item.text for item in wanted.values()]
    if wanted_texts == [item.text for item in own.values()]:
        return None
    removals = [Splice(item.start, item.end, "") for item in own.values()]
    for item in parts(root):
        # A module that has merely lost its attribute would clash with the one that comes back.
        if item.kind() == "mod_item" and _key(item) in wanted:
            removals.append(Splice(start_of([item, *_attributes(item)][-1]), end_of(item), ""))
    return "\n".join([spliced(text, removals), *wanted_texts, ""])


def _key(item: "SgNode") -> str:
    return f"{item.kind()} {field_text(item, 'name') or item.text()}"


def _doctest_lines(lines: Sequence[str]) -> Iterator[int]:
    inside = False
    for index, line in enumerate(map(str.strip, lines)):
        if re.match(r"//[/!] *```", line):
            inside = not inside
            yield index
        elif not line.startswith("//"):
            inside = False
        elif inside:
            yield index


RUST = Syntax(
    grammars={".rs": "rust"},
    declared=_declared,
    plant=_plant,
    doom=_doom,
    wrong=_wrong,
    assertions=lambda node: node.find_all(kind="macro_invocation", regex=r"^assert\w*!"),
    function_name=re.compile(r"\bfn\s+(\w+)"),
    doctest_lines=_doctest_lines,
    test_mark=_TEST_MARK,
    with_tests_of=_with_tests_of,
)
