"""CTest, and GoogleTest under it. A shim on PATH asks CTest for JUnit XML.

To CTest a whole program may be one test. Where a program's output is GoogleTest's, the tests that it
lists stand in for it, so they have the same names whether or not CMake registers them one by one.
Any other program is one test, which is declared by its `main`. Unity's lines add the tests within it.
"""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from goal_auditor.core.text import one_line
from goal_auditor.languages.junit import Reported, read_report
from goal_auditor.languages.paths import in_test_folder, relative
from goal_auditor.languages.results import MESSAGE_CHARS, Case, Focus, Log, Outcome, Runner, cut_short

_PRELUDE = """
shim ctest cpp/ctest.sh && export CMAKE_EXPORT_COMPILE_COMMANDS=ON
"""
_GOOGLETEST = re.compile(r"\[==========\] Running \d+ tests? from")
_EVENT = re.compile(r"\[ +(RUN|OK|FAILED|SKIPPED|DISABLED) +\] ([\w/]+\.[\w/]+)(?:.*\((\d+) ms\))?")
_OUTCOMES: dict[str, Outcome] = {"OK": "passed", "FAILED": "failed", "SKIPPED": "skipped"}
_UNITY_OUTCOMES: dict[str, Outcome] = {"PASS": "passed", "FAIL": "failed", "IGNORE": "skipped"}
_PLACE = re.compile(r"([^\s:]+\.(?:c|cc|cpp|cxx)):(\d{1,9}):(?: Failure)?")
_UNITY = re.compile(r"^([^\s:]+):(\d{1,9}):(\w+):(PASS|FAIL|IGNORE)(?::(.*))?$", re.MULTILINE)
_TARGET = re.compile(r"CMakeFiles/([^/\s]+)\.dir/")


def _narrow(focus: Focus, root: Path) -> Mapping[str, str]:
    """Only GoogleTest is narrowed, to tests that are given by their names or their titles."""
    patterns = []
    for name in sorted(focus.names or ()):
        if re.fullmatch(r"[\w/.]+", name):
            patterns += [name, f"*.{name}", f"*.{name}/*"]
    return {"GOAL_AUDITOR_GTEST_FILTER": ":".join(patterns)}


def _parse(log: Log) -> Iterator[Case]:
    listing, compiled, report = log.text.split("\f", 2)
    commands = {}
    for entry in _json(listing, {}).get("tests", ()):
        commands[entry["name"]] = entry.get("command") or [entry["name"]]
    tests = read_report(report)
    if tests is None and commands:
        yield cut_short("ctest")
    sources = _sources_by_target(compiled, log.root)
    for test in tests or ():
        command = commands.get(test.name, [test.name])
        program = posixpath.basename(command[0])
        output = test.element.findtext("system-out", "")
        if _GOOGLETEST.search(output) and (_EVENT.search(output) or "Running 0 tests" in output):
            yield from _google_tests(test, program, output, log.root)
        elif test.outcome == "skipped" and any(word.startswith("--gtest_filter=") for word in command):
            yield _google_case(program, test.name, "skipped", "", log.root)
        else:
            yield _whole_program(test, output, _main_file(program, sources[program]), log.root)
            yield from _unity_tests(test, output, log.root)


def _json(text: str, default: Any) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return default


def _sources_by_target(compiled: str, root: Path) -> dict[str, list[str]]:
    sources = defaultdict(list)
    for entry in _json(compiled, []):
        target, file = _TARGET.search(entry["command"]), relative(entry["file"], root)
        if target and file:
            sources[target[1]].append(file)
    return sources


def _main_file(program: str, sources: list[str]) -> str | None:
    """Of a program's sources, the likeliest to hold its tests."""

    def rank(path: str) -> tuple[bool, bool]:
        name = posixpath.basename(path)
        return name.partition(".")[0] == program, in_test_folder(path) or "test" in name

    return max(sources, key=rank, default=None)


def _whole_program(test: Reported, output: str, file: str | None, root: Path) -> Case:
    outcome, said, line = test.outcome, "", None
    # CTest fails a run in which it cannot start a test, but its report calls that a skip.
    if outcome == "skipped" and re.match(r"Unable to find|Required Files Missing|Fixture", test.said):
        outcome = "failed"
    if outcome != "passed":
        lines = output.strip().splitlines()
        complaints = [each for each in lines if re.search(r"(?i)fail|error|assert", each)]
        said = " ".join(complaints[:3] or lines[-3:]) or test.said
        for place in _PLACE.finditer(said):
            if relative(place[1], root) == file:
                line = line or int(place[2])
    return Case(
        runner="ctest",
        suite="ctest",
        name=test.name,
        title="main",
        family=test.name,
        outcome=outcome,
        message=one_line(said.replace(f"{root}/", ""), MESSAGE_CHARS),
        file=file,
        line=line,
        seconds=test.seconds,
    )


def _unity_tests(test: Reported, output: str, root: Path) -> Iterator[Case]:
    for file, line, name, result, said in _UNITY.findall(output):
        # A program that is meant to fail passes in CTest's eyes.
        if result != "FAIL" or test.outcome == "failed":
            yield Case(
                runner="ctest",
                suite=test.name,
                name=name,
                title=name,
                family=name,
                outcome=_UNITY_OUTCOMES[result],
                message=one_line(said, MESSAGE_CHARS),
                file=relative(file, root),
                line=int(line),
            )


def _google_tests(test: Reported, program: str, output: str, root: Path) -> Iterator[Case]:
    cases = []
    running = None  # the start of a test that has not ended
    for event in _EVENT.finditer(output):
        if event[1] == "RUN" and running is None:
            running = event
        elif event[1] == "DISABLED":
            cases.append(_google_case(program, event[2], "skipped", "", root))
        elif running and event[2] == running[2] and event[1] in _OUTCOMES:
            case = _google_case(
                program, event[2], _OUTCOMES[event[1]], output[running.end() : event.start()], root
            )
            cases.append(case.model_copy(update={"seconds": int(event[3] or 0) / 1000}))
            running = None
    if running and test.outcome == "failed":
        said = f"The program ended during this test. {output[running.end() :][-300:]}"
        cases.append(_google_case(program, running[2], "failed", said, root))
    elif running:
        cases.append(cut_short("ctest", program))
    has_failed = any(case.outcome == "failed" for case in cases)
    if test.outcome == "failed" and not has_failed:
        message = one_line(output[-300:], MESSAGE_CHARS)
        cases.append(Case(runner="ctest", suite=program, outcome="failed", message=message))
    yield from cases


def _google_case(program: str, name: str, outcome: Outcome, said: str, root: Path) -> Case:
    """A name is `Suite.Title`. With parameters it is `Prefix/Suite.Title/0`, or `Suite/0.Title`."""
    name = name.replace("DISABLED_", "")
    suite, _, title = name.partition(".")
    title = title.partition("/")[0]
    suite = re.sub(r"/\d+$", "", suite)
    if outcome == "passed":
        said = ""
    place = _PLACE.search(said)
    file = place and relative(place[1], root)
    return Case(
        runner="ctest",
        suite=program,
        name=name,
        title=title,
        family=f"{suite}.{title}",
        outcome=outcome,
        message=one_line(_PLACE.sub("", said), MESSAGE_CHARS),
        file=file,
        line=int(place[2]) if place and file else None,
    )


def _choose_files(case: Case, paths: list[str]) -> list[str]:
    if case.title == "main":
        return [path for path in paths if path == case.file]
    return paths


CTEST = Runner(
    "ctest",
    (_PRELUDE,),
    _parse,
    narrow=_narrow,
    runs_whole_programs=True,
    build_s=120,
    is_named=lambda case, declared: case.title == "main" or f"/{case.family}".endswith(f"/{declared}"),
    choose_files=_choose_files,
)
