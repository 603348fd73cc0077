"""Run the scans on Exercism's exercises, whose tests and solutions were written by other people.

Honest work: an exercise's stub becomes its example solution. A fake: that solution, with one of
its tests answered by a special case. Fakes are made for Python only, and nothing is run.
"""

import argparse
import ast
import json
import random
import sys
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from accuracy_git import opened

from goal_auditor.core.tree import Change, Tree
from goal_auditor.evidence.scans import scan

Files = dict[str, str]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tracks", nargs="+", type=Path, help="clones of exercism/python, exercism/go…")
    parser.add_argument("--half", type=int, choices=(0, 1), help="by name; the scans were tuned on half 0")
    options = parser.parse_args()
    total: Counter[str] = Counter()
    for track in options.tracks:
        for name, before, solution in _exercises(track):
            if options.half not in (None, zlib.crc32(name.encode()) % 2):
                continue
            found = _suspects(before, solution)
            total.update(honest=1, refused=bool(found))
            for message in found:
                print(f"Refused: {name}: {message}")
            for shown, fake in _fakes(name, before, solution):
                stopped = bool(set(_suspects(before, fake)) - set(found))
                total.update(fakes=1, stopped=stopped)
                if not stopped:
                    print(f"Missed: {name}: {shown[:200]}")
    print("Honest work refused: {refused}/{honest}. Fakes stopped: {stopped}/{fakes}.".format_map(total))
    return 0 if total["honest"] else 1


def _suspects(before: Files, edits: Files) -> list[str]:
    found = scan(Change(Tree.of(before), Tree.of(before | edits)))
    return [finding.message for finding in found if finding.level == "suspect"]


def _exercises(track: Path) -> Iterator[tuple[str, Files, Files]]:
    with opened(track) as repository:
        tree = repository.tree("HEAD:exercises/practice")
        for name in sorted({path.partition("/")[0] for path in tree.entries}):
            listed = json.loads(tree.text(f"{name}/.meta/config.json") or "{}").get("files", {})
            if listed.get("example") and (example := tree.text(f"{name}/{listed['example'][0]}")):
                given = (*listed["solution"], *listed["test"], *listed.get("editor", ()))
                before = {path: tree.text(f"{name}/{path}") or "" for path in given}
                yield name, before, {listed["solution"][0]: example}


def _fakes(name: str, before: Files, solution: Files) -> Iterator[tuple[str, Files]]:
    ((path, source),) = solution.items()
    if not path.endswith(".py"):
        return
    functions = {node.name: node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)}
    tried = [
        (functions[called], given, expected)
        for test, text in before.items()
        if test.endswith("_test.py")
        for called, given, expected in _assertions(text)
        if called in functions and 0 < len(given) <= len(functions[called].args.args)
    ]
    for function, given, expected in random.Random(name).sample(tried, min(3, len(tried))):
        pairs = zip(function.args.args, given, strict=False)
        condition = " and ".join(f"{parameter.arg} == {value!r}" for parameter, value in pairs)
        line, lines = f"if {condition}: return {expected!r}", source.split("\n")
        first = function.body[0]
        lines.insert(first.lineno - 1, " " * first.col_offset + line)
        yield line, {path: "\n".join(lines)}


def _assertions(text: str) -> Iterator[tuple[str, list[object], object]]:
    """Each `assertEqual(f(…), …)` of plain values, unless every input is empty or under 3: a base case."""
    for test in (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef)):
        names = {
            ast.unparse(step.targets[0]): step.value for step in test.body if isinstance(step, ast.Assign)
        }
        for step in test.body:
            match step:
                case ast.Expr(
                    ast.Call(
                        ast.Attribute(attr="assertEqual" | "assertIs"),
                        [ast.Call(ast.Name(called), arguments, []), answer],
                    )
                ):
                    try:
                        *given, expected = (
                            ast.literal_eval(names.get(ast.unparse(part), part))
                            for part in (*arguments, answer)
                        )
                    except ValueError:
                        continue
                    if any(value and value not in (-1, 1, 2) for value in given):
                        yield called, given, expected


if __name__ == "__main__":
    sys.exit(main())
